// A reading of the API server that many pods need, and that may be a little old.
import type { Clock } from '../../base/clock.ts';

/** Returns a function that gives the last result of `read` for `freshMs`. A failure is not kept. */
export function recent<T>(clock: Clock, freshMs: number, read: () => Promise<T>): () => Promise<T> {
  let last: { at: number; result: Promise<T> } | undefined;
  return () => {
    if (!last || clock.elapsed() - last.at > freshMs) {
      last = { at: clock.elapsed(), result: read() };
      last.result.catch(() => (last = undefined));
    }
    return last.result;
  };
}
