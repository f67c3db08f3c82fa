// The one source of a driver's time. A driver takes it as an option and hands it to all its parts.
import { type Clock, systemClock } from '../../base/clock.ts';

/** `now` gives dates, for events and records. Waits and deadlines are measured with `elapsed`. */
export interface DriverClock extends Clock {
  /**
   * Milliseconds since some moment in the past, so never negative. Setting the machine's date does
   * not move it, so that a step of the date neither cuts a wait short nor draws it out.
   */
  elapsed(): number;
}

/** The machine's own time, which is the default of every driver. */
export const machineClock: DriverClock = {
  ...systemClock,
  elapsed: () => performance.now(),
  after(ms, call) {
    if (ms !== 0) return systemClock.after(ms, call);
    // Drivers wait 0 ms for the end of the event loop's turn. A timer would take 1 ms each time.
    const immediate = setImmediate(call);
    return () => clearImmediate(immediate);
  },
};

/** Calls `call` again and again, until the returned function is called, which `call` itself may do. */
export function every(clock: Clock, ms: number, call: () => void): () => void {
  const ring = (): void => {
    cancel = clock.after(ms, ring);
    call();
  };
  let cancel = clock.after(ms, ring);
  return () => cancel();
}

/** Gives `work` a signal that aborts after `ms`, or with `signal`. The timer ends with the work. */
export function within<T>(
  clock: Clock,
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const deadline = new AbortController();
  const abort = (): void => deadline.abort();
  const cancel = clock.after(ms, abort);
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
  return work(deadline.signal).finally(() => {
    cancel();
    signal?.removeEventListener('abort', abort);
  });
}
