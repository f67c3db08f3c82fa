// Systems take turns, so that both meet the same noise.
import { createHash } from 'node:crypto';
import { median } from '../rig.ts';
import { say } from '../scope.ts';

/** Longer than Herdwick's quick polling after a start, so that each system is found at rest. */
const REST_MS = 5000;

/** Of NMs and of both systems' masters. */
const HEARTBEAT_MS = 1000;

/** For a shorter run, while working on the benchmark. */
export function countFrom(variable, usual) {
  const count = Number(process.env[variable] ?? usual);
  if (Number.isInteger(count) && count > 0) return count;
  throw new Error(`${variable} must be a whole number above 0.`);
}

export const roundCount = () => countFrom('BENCH_ROUNDS', 5);

/**
 * `measure(system, rest)` gives a record of numbers. The result has each one's median and range, by
 * system, without the first round, which warms up.
 */
export async function takeTurns(scope, title, systems, measure) {
  const samples = Object.fromEntries(Object.keys(systems).map((name) => [name, []]));
  for (let round = 0; round <= roundCount(); round++) {
    for (const [name, system] of Object.entries(systems)) {
      // A whole number of seconds would meet the heartbeats at the same phase every time.
      let rests = 0;
      const rest = () => scope.sleep(REST_MS + HEARTBEAT_MS * fraction(`${round} ${rests++}`));
      const sample = await measure(system, rest);
      if (round > 0) samples[name].push(sample);
      const shown = mapValues(sample, (value) => Number(value.toFixed(2)));
      say(`${title}, ${round ? `round ${round}` : 'warm-up'}, ${name}: ${JSON.stringify(shown)}`);
    }
  }
  return mapValues(samples, (rounds) =>
    mapValues(rounds[0], (_, key) => {
      const values = rounds.map((sample) => sample[key]);
      return { median: median(values), min: Math.min(...values), max: Math.max(...values) };
    }),
  );
}

/** From 0 to 1, and the same for both systems and in every run. */
function fraction(seed) {
  return createHash('sha256').update(seed).digest().readUInt32BE() / 2 ** 32;
}

function mapValues(record, change) {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [key, change(value, key)]),
  );
}
