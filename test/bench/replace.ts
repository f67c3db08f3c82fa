// From `kill -9` of a process to its replacement running, on Herdwick and on Nomad in turn.
import { once } from 'node:events';
import { readFileSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startHerdwick } from './local.ts';
import { findNomad, startNomad } from './nomad.ts';
import { median } from './rig.ts';
import { Scope } from './scope.ts';

/** Each is killed once, as both systems hold back a process that keeps dying. */
const PROCESSES = 15;

/** For one side to finish its bookkeeping before the other is timed. */
const REST_MS = 400;

const GIVE_UP_MS = 30_000;

export async function replace() {
  const program = findNomad();
  if (!program) return { details: {}, figures: [] };
  return Scope.around(async (scope) => {
    const sides = [
      await enrol(scope, await startHerdwick(scope)),
      await enrol(scope, await startNomad(scope, program)),
    ];
    for (let index = 0; index < PROCESSES; index++) {
      for (const side of sides) {
        await scope.sleep(REST_MS);
        side.times.push(await timeReplacement(side, index));
      }
    }
    const [herdwick, nomad] = sides.map(({ times }) => ({
      medianMs: median(times),
      worstMs: Math.max(...times),
    }));
    return {
      details: { herdwick, nomad },
      figures: [
        ['kill -9 to the replacement, against Nomad', herdwick.medianMs / nomad.medianMs, 1],
      ],
    };
  });
}

/** Each process adds its pid to a file, and then becomes `sleep`. */
async function enrol(scope, system) {
  const file = join(scope.folder('pids'), 'pids');
  writeFileSync(file, '');
  const pids = () => readFileSync(file, 'utf8').split('\n').slice(0, -1).map(Number);
  await system.submit(['/bin/sh', '-c', 'echo $$ >>"$0"; exec sleep 600', file], PROCESSES);
  await scope.until('them to run', () => pids().length === PROCESSES);
  return { file, pids, times: [] };
}

async function timeReplacement({ file, pids }, index) {
  const before = pids();
  if (before.length !== PROCESSES + index) throw new Error('A process was replaced unasked.');
  const watcher = watch(file);
  try {
    const signal = AbortSignal.timeout(GIVE_UP_MS);
    const began = performance.now();
    process.kill(before[index], 'SIGKILL');
    while (pids().length === before.length) await once(watcher, 'change', { signal });
    return performance.now() - began;
  } finally {
    watcher.close();
  }
}
