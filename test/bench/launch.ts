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
  const began = performance.now();
  await client.apply({ name: 'app', roles: { web } });
  await until(
    'them to run',
    async () => (await client.status('app')).roles.web.running === PROCESSES,
    25,
  );
  const took = performance.now() - began;

  // Status must not have run ahead of the processes themselves.
  const pids = liveProcesses();
  const groups = new Set(liveGroups(join(data, 'driver')).values());
  const sleeping = pids.filter(
    ({ pid, group }) =>
      groups.has(group) && readFileSync(`/proc/${pid}/comm`, 'utf8') === 'sleep\n',
  );
  if (sleeping.length !== PROCESSES) throw new Error(`Only ${sleeping.length} processes run.`);
  return took;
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
