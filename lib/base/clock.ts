// The one clock, and the waits that are built on it.

/** A source of time and chance. It is passed in, so that a test can run days in a moment and replay them. */
export interface Clock {
  /** Returns the date in epoch milliseconds. It may step, in either direction. */
  now(): number;
  /** Returns a number from 0 up to 1. */
  random(): number;
  /** Makes the call once, and never before it has returned. Returns a function that cancels it. */
  after(ms: number, call: () => void): () => void;
}

/** The longest timer that the platform can set. A longer one would fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The machine's own time and chance. */
export const systemClock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  after(ms, call) {
    const timer = setTimeout(call, Math.min(ms, MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** Clocks that are this close count as agreeing. It is what a signature allows between two. */
const AGREEING_MS = 5 * 60_000;

/** Whether a time that should have passed was written by a clock that has since been put back. */
export function isAhead(at: number, now: number): boolean {
  return at > now + AGREEING_MS;
}

const FIRST_RETRY_MS = 100;

/** Bounds how long a container stays dead after the functions come back. */
const SLOWEST_RETRY_MS = 5000;

/** Returns the wait before a retry. It doubles with each failure, and its second half is random. */
export function retryDelayMs(clock: Clock, failures: number): number {
  const ceiling = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), SLOWEST_RETRY_MS);
  return (ceiling * (1 + clock.random())) / 2;
}

/** Sleeps for `ms`. It ends early, without an error, if the signal aborts or `work` settles. */
export function pause(
  clock: Clock,
  ms: number,
  signal?: AbortSignal,
  work?: Promise<unknown>,
): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = (): void => {
      cancel();
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const cancel = clock.after(ms, end);
    signal?.addEventListener('abort', end);
    work?.then(end, end);
  });
}
