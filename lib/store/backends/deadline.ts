// The time limit on a call to a back end.
import { systemClock } from '../../base/clock.ts';
import { Outage } from '../table.ts';

/** Fails a call that takes too long, whether or not the call itself can be stopped. */
export function inTime<T>(call: Promise<T>, timeoutMs: number, giveUp?: () => void): Promise<T> {
  let cancel: () => void;
  return new Promise<T>((resolve, reject) => {
    cancel = systemClock.after(timeoutMs, () => {
      reject(new Outage('it did not answer in time'));
      giveUp?.();
    });
    call.then(resolve, reject);
  }).finally(() => cancel());
}
