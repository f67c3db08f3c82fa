// The policies that every deployment has, and their arithmetic. They only find slow workers, and
// `queries/slow/rails.ts` decides what is done about those.
import { MAX_NAME_LENGTH } from '../../../spec/schema/limits.ts';
import { formatDuration } from '../../../spec/schema/units.ts';
import { NAME } from '../../../spec/spec.ts';
import type { Policy, WorkerMetrics } from './policy.ts';

/** With fewer, one slow worker moves the median too far to stand out from it. */
const MIN_PEERS = 4;

/** Three standard deviations, were rates normal, in median absolute deviations. */
const OUTLIER_MADS = 3 * 1.4826;

const throughput: Policy = {
  name: 'throughput',
  // A pause of a window and a half can touch three.
  windows: 4,
  check({ workers, settings }) {
    const rates = workers.flatMap(({ rate }) => rate ?? []);
    if (rates.length < MIN_PEERS) return [];
    const usual = medianRate(workers);
    const deviation = median(rates.map((rate) => Math.abs(rate - usual)));
    const limit = Math.min((usual * settings.threshold) / 100, usual - OUTLIER_MADS * deviation);
    return workers.flatMap(({ instance, rate = Infinity }) => {
      if (rate >= limit) return [];
      const share = Math.round((100 * rate) / usual);
      const reason = `It does ${figure(rate)} units a busy second, ${share}% of the median of ${figure(usual)}.`;
      const numbers = { rate, median: usual, deviation, limit, peers: rates.length };
      return { instance, reason, numbers };
    });
  },
};

const stall: Policy = {
  name: 'stall',
  check: ({ workers, settings: { stallAfter } }) =>
    workers
      .filter(({ stillMs }) => stillMs >= stallAfter)
      .map(({ instance, units, stillMs }) => ({
        instance,
        reason: `It has stood at ${units} units for at least ${formatDuration(stallAfter)}.`,
        numbers: { units, stillMs, stallAfterMs: stallAfter },
      })),
};

/** Angel's formula, over each attempt's whole life. Its cost is milliseconds per 10,000 units. */
const angel: Policy = {
  name: 'angel',
  check({ workers, settings: { minUnits, threshold } }) {
    const costOf = (busyMs: number, units: number): number => (10_000 * busyMs) / units;
    const sum = (key: 'busyMs' | 'units'): number =>
      workers.reduce((all, worker) => all + worker[key], 0);
    const mean = costOf(sum('busyMs'), sum('units'));
    return workers.flatMap(({ instance, units, busyMs }) => {
      const cost = costOf(busyMs, units);
      if (units <= minUnits || mean >= (cost * threshold) / 100) return [];
      const reason = `It takes ${figure(cost)} ms for 10,000 units, against a mean of ${figure(mean)}.`;
      return { instance, reason, numbers: { cost, mean, units } };
    });
  },
};

/** The built-in slow policies. */
export const POLICIES: readonly Policy[] = [throughput, stall, angel];

/**
 * Returns the built-in policies and a deployment's own. It throws for a policy that no spec could
 * name or no check could run.
 */
export function withPolicies(own: readonly Policy[] = []): readonly Policy[] {
  const names = new Set(POLICIES.map(({ name }) => name));
  for (const { name, check, windows = 1 } of own) {
    const named = typeof name === 'string' && NAME.test(name) && name.length <= MAX_NAME_LENGTH;
    if (!named || typeof check !== 'function' || !Number.isInteger(windows) || windows < 1) {
      throw new TypeError(
        'A slow policy needs a lower-case name, a check function and, if it has windows, 1 or more.',
      );
    }
    if (names.has(name)) throw new TypeError(`There is a slow policy named ${name} already.`);
    names.add(name);
  }
  return [...POLICIES, ...own];
}

/** Returns the median of the values, or NaN if there are none. */
export function median(values: number[]): number {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** Returns the median rate of those workers that have one. */
export function medianRate(workers: readonly WorkerMetrics[]): number {
  return median(workers.flatMap(({ rate }) => rate ?? []));
}

/** Rounds a value to three significant digits, which is all that a window's noise leaves. */
export function figure(value: number): number {
  return Number(value.toPrecision(3));
}
