// The time limit on a call to a back end.
import { Outage } from '../table.ts';

/** Fails a call that takes too long, whether or not the call itself can be stopped. */
export function inTime<T>(call: Promise<T>, timeoutMs: number, giveUp?: () => void): Promise<T> {
  let timer: ReturnType<typeof setTimeout>;
  return new Promise<T>((resolve, reject) => {
    timer = setTimeout(() => {
      reject(new Outage('it did not answer in time'));
      giveUp?.();
    }, timeoutMs);
    call.then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}
