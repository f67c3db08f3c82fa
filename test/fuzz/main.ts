// npm run fuzz: see USAGE.
import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { fuzz } from './harness.ts';

const USAGE =
  'Usage: npm run fuzz -- [--rounds 50] [--seed N] [--target NAME [--input N]] [--corpus DIR]';
const MAX_SHOWN_LENGTH = 1200;

function readFlags() {
  try {
    const names = ['rounds', 'seed', 'target', 'input', 'corpus'];
    const options = Object.fromEntries(names.map((name) => [name, { type: 'string' }]));
    const { values } = parseArgs({ options });
    const { rounds = 50, seed = randomInt(2 ** 31), target, input, corpus } = values;
    if ([rounds, seed, input ?? 0].every((each) => /^\d+$/.test(each)) && (target || !input)) {
      return {
        rounds: Number(rounds),
        seed: Number(seed),
        only: target,
        input: input && Number(input),
        corpus: corpus && resolve(corpus),
      };
    }
  } catch (error) {
    console.error(error.message);
  }
  console.error(USAGE);
  process.exit(2);
}

function onFailure({ target, kind, fault, replay }): void {
  console.log(`FAILED: ${target} (${kind}): ${fault.slice(0, MAX_SHOWN_LENGTH)}\n  ${replay}`);
}

const flags = readFlags();
const interrupt = new AbortController();
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupt.abort());

console.log(`Fuzzing with seed ${flags.seed}.`);
try {
  const { tallies, failures, caps } = await fuzz({ ...flags, onFailure, signal: interrupt.signal });
  console.table(tallies);
  const clean = Object.values(tallies).reduce((sum, each) => sum + each.results + each.refusals, 0);
  console.log(
    `${clean} inputs ended in a result or a clear error, and ${failures.length} did not. Each had ` +
      `${caps.cpuMs} ms of CPU, ${caps.heapMb} MiB of heap and ${caps.residentMb} MiB in all.`,
  );
  process.exitCode = failures.length > 0 ? 1 : 0;
} catch (error) {
  console.error(interrupt.signal.aborted ? 'Interrupted, so there is no verdict.' : error.message);
  process.exitCode = interrupt.signal.aborted ? 130 : 2;
}
