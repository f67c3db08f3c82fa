// From submitting a spec to 200 running processes, through the built bin, against a bare script.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { liveProcesses } from '../../lib/drivers/local/processes.ts';
import { Sandbox, until } from '../support/bin.ts';
import { liveGroups } from '../support/processes.ts';
import { median } from './rig.ts';

const PROCESSES = 200;
const ROUNDS = 7;

/** The unit of a process's start time in /proc. */
const TICK_MS = 10;

async function bare(box) {
  const script = join(import.meta.dirname, 'bare-spawn.js');
  const child = spawn(process.execPath, [script, PROCESSES], {
    cwd: box.dir,
    env: box.env,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const [output] = await once(child.stdout, 'data');
  child.stdin.end();
  await once(child, 'close');
  return Number(output);
}

/** On a server that has just started, so nothing is warm. */
async function herdwick(box) {
  const { client, data } = await box.serve();
  await client.list();
  const web = { command: ['sleep', '600'], instances: PROCESSES, resources: { memory: 16 } };
  const [began, beganSinceBoot] = [
    Date.now(),
    1000 * parseFloat(readFileSync('/proc/uptime', 'utf8')),
  ];
  await client.apply({ name: 'app', roles: { web } });
  // Looking often would slow the server, so the times are read from records afterwards.
  await until(
    'them to run',
    async () => (await client.status('app')).roles.web.running === PROCESSES,
    500,
  );
  const { history } = await client.history('app', { limit: 10_000 });
  const recorded = history.findLast(({ kind }) => kind === 'started').at - began;

  const groups = new Set(liveGroups(join(data, 'driver')).values());
  const sleepers = await until('the process table to agree', () => {
    const found = liveProcesses().filter(({ pid, group }) => groups.has(group) && pid !== group);
    return found.length === PROCESSES && found;
  });
  const forked = Math.max(...sleepers.map(({ start }) => start * TICK_MS)) - beganSinceBoot;
  return Math.max(recorded, forked);
}

export async function launch() {
  const times = { bare: [], herdwick: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const side of [bare, herdwick]) {
      const box = new Sandbox();
      try {
        times[side.name].push(await side(box));
      } finally {
        await box.close();
      }
    }
  }
  const details = { bareMs: median(times.bare), herdwickMs: median(times.herdwick) };
  return {
    details,
    figures: [
      ['Starting 200 processes, against a bare script', details.herdwickMs / details.bareMs, 3],
    ],
  };
}
