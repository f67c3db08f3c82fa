// npm run chaos -- [--minutes 10] [--seed N]
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { runChaos } from './run.ts';
import { ACTIONS, KINDS } from './schedule.ts';

const USAGE = 'Usage: npm run chaos -- [--minutes 10] [--seed N]';

function readFlags() {
  try {
    const options = { minutes: { type: 'string' }, seed: { type: 'string' } } as const;
    const { values } = parseArgs({ options });
    const [minutes, seed] = [values.minutes ?? 10, values.seed ?? randomInt(2 ** 31)].map(Number);
    if (Number.isFinite(minutes) && minutes > 0 && Number.isInteger(seed)) return { minutes, seed };
  } catch (error) {
    console.error(error.message);
  }
  console.error(USAGE);
  process.exit(2);
}

function print(report): void {
  const count = (kind, action) =>
    report.faults.filter((fault) => fault.kind === kind && fault.action === action).length;
  const row = (kind) => Object.fromEntries(ACTIONS.map((action) => [action, count(kind, action)]));
  console.table(Object.fromEntries(KINDS.map((kind) => [kind, row(kind)])));
  console.log(`Flexes: ${report.flexes} acknowledged, ${report.repeatedFlexes} after a failed try`);
  console.log(`Terms of an active sidecar: ${report.terms}`);
  console.log(`Worker processes: ${report.started} started, ${report.stopped} told to stop`);
  console.log(`At the end: ${report.living} running, ${report.wanted} wanted`);
  console.log(`From each calm to the spec, in ms: ${report.settledInMs.join(', ') || 'never'}`);
  for (const violation of report.violations) console.log(`VIOLATION: ${violation}`);
}

const { minutes, seed } = readFlags();
const interrupt = new AbortController();
// Not `once`: Ctrl-C comes twice, from the terminal and from npm.
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupt.abort());

const began = Date.now();
const say = (line) =>
  console.log(`${((Date.now() - began) / 1000).toFixed(1).padStart(6)} s  ${line}`);
console.log(`Chaos for ${minutes} min, with seed ${seed}.`);
try {
  const { signal } = interrupt;
  const report = await runChaos({ seed, durationMs: minutes * 60_000, signal, say });
  print(report);
  if (report.violations.length === 0) {
    console.log('No violation.');
  } else {
    console.log(`The journal and the logs are in ${report.dir}.`);
    console.log(`The same faults again: npm run chaos -- --minutes ${minutes} --seed ${seed}`);
    process.exitCode = 1;
  }
} catch (error) {
  if (!interrupt.signal.aborted) throw error;
  console.log('Interrupted, so there is no verdict.');
  process.exitCode = 130;
}
