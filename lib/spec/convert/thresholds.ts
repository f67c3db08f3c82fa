// Fits failure thresholds to our limits. Slider and YARN Services take any number, and a spec does
// not.
import { MAX_FAILURE_LIMIT, MAX_FAILURES_PER_HOST } from '../schema/limits.ts';
import type { Field } from './field.ts';

export type Threshold = number | 'unlimited';

/**
 * Returns a value for `failures.limit`. One that is too large is reported, and becomes unlimited.
 */
export function fitLimit(limit: number, origin: Field): Threshold {
  if (limit <= MAX_FAILURE_LIMIT) return limit;
  origin.lose(`failures.limit goes up to ${MAX_FAILURE_LIMIT}, so it would become unlimited.`);
  return 'unlimited';
}

/**
 * Does the same for `failures.perHost`. Nothing is lost if the app would fail before it is reached.
 */
export function fitPerHost(perHost: number, limit: Threshold, origin: Field): Threshold {
  if (perHost <= MAX_FAILURES_PER_HOST) return perHost;
  const ceiling = `failures.perHost goes up to ${MAX_FAILURES_PER_HOST}`;
  if (limit !== 'unlimited' && limit <= perHost) {
    origin.note(`becomes unlimited: ${ceiling}, and the app fails before a host has this many.`);
  } else origin.lose(`${ceiling}, so it would become unlimited. Lower it.`);
  return 'unlimited';
}
