// The arithmetic that the slow policies share.
import type { WorkerMetrics } from './policy.ts';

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
