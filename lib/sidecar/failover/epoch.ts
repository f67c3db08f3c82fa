// Takes an epoch: the number by which the functions tell the newest sidecar from those before it.
import { type Clock, pause, retryDelayMs } from '../../base/clock.ts';
import { describe } from '../../base/error-text.ts';
import { isProblem } from '../../protocol/problem.ts';
import { SKEWED } from '../../protocol/signing.ts';
import type { OutageLog } from '../outage-log.ts';
import type { Webhooks } from '../webhooks.ts';

/** The error with which a sidecar's loop ends when a newer sidecar has taken over. */
export class Fenced extends Error {
  constructor(cluster: string) {
    super(
      `A newer sidecar has taken over the cluster "${cluster}", so this one stops. ` +
        'It has left its containers running.',
    );
  }
}

/**
 * Says whether the functions refused a call for its secret. They refuse it likewise while either
 * side's clock is wrong, but that may pass, so it does not count.
 */
export function isWrongSecret(error: unknown): boolean {
  return isProblem(error, 'unauthorized') && describe(error) !== SKEWED;
}

/** Returns the error with which a sidecar stops when the functions will not have it. */
export function refusedSecret(error: unknown): Error {
  return new Error(`The functions refused the sidecar. ${describe(error)}`);
}

/**
 * Returns a new epoch, which fences every earlier sidecar, or nothing if the signal aborts first.
 * It throws if the secret is wrong, or if a sidecar with another driver is alive.
 */
export async function takeEpoch(
  cluster: string,
  { webhooks, clock, outage }: { webhooks: Webhooks; clock: Clock; outage: OutageLog },
  signal: AbortSignal,
): Promise<number | undefined> {
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      const epoch = await webhooks.epoch(cluster, signal);
      outage.answered(takeEpoch);
      return epoch;
    } catch (error) {
      if (signal.aborted) break;
      if (isWrongSecret(error) || isProblem(error, 'wrong-state')) throw refusedSecret(error);
      outage.failed(takeEpoch, error);
      await pause(clock, retryDelayMs(clock, failures), signal);
    }
  }
  return undefined;
}
