import type { WorkerMetrics } from './policy.ts';

/** NaN for no values. */
export function median(values: number[]): number {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

export function medianRate(workers: readonly WorkerMetrics[]): number {
  return median(workers.flatMap(({ rate }) => rate ?? []));
}

/** To three significant digits, which is all that a window's noise leaves. */
export function figure(value: number): number {
  return Number(value.toPrecision(3));
}
