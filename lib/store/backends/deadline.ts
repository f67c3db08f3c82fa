// The time limit on a call to a back end.
import { systemClock } from '../../base/clock.ts';
import { Outage } from '../table.ts';

/** Fails a call that takes too long, whether or not the call itself can be stopped. */
export function inTime<T>(call: Promise<T>, timeoutMs: number, giveUp?: () => void): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const cancel = systemClock.after(timeoutMs, () => {
      reject(new Outage('it did not answer in time'));
      giveUp?.();
    });
    void call.then(resolve, reject).finally(cancel);
  });
}
