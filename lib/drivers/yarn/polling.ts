// How often YARN is asked again. Neither the RM nor an NM can tell us of a change unasked.
import { type Clock, pause, retryDelayMs } from '../../base/clock.ts';

/** Waits longer with each failure in a row, with jitter. */
export function backOff(clock: Clock, failures: number, closed: AbortSignal): Promise<void> {
  return pause(clock, retryDelayMs(clock, failures), closed);
}

/**
 * How soon to look again for what is expected: often at first, as most of it comes at once. `since`
 * is a reading of the clock's `elapsed`.
 */
export function pollingMs(clock: Clock, since: number, slowestMs: number): number {
  return Math.min(Math.max((clock.elapsed() - since) / 10, 20), slowestMs);
}

/**
 * Like `pollingMs`, but on a beat that all callers share. Containers that start together then share
 * their calls to the NM and their webhooks, at the time when their node has the least to spare.
 */
export function sharedPollingMs(clock: Clock, since: number, slowestMs: number): number {
  const beatMs =
    2 ** Math.floor(Math.log2(Math.min(3 * pollingMs(clock, since, Infinity), slowestMs)));
  return Math.ceil(beatMs - (clock.elapsed() % beatMs));
}
