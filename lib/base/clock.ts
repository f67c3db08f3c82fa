/** All the time and chance that the sidecar uses, so that a test or a simulator can supply its own. */
export interface Clock {
  now(): number;
  /** From 0 up to 1. */
  random(): number;
  /** Returns a function that cancels the call. */
  after(ms: number, call: () => void): () => void;
}

/** A longer timer would fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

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

export function retryDelayMs(clock: Clock, failures: number): number {
  const ceiling = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), SLOWEST_RETRY_MS);
  return (ceiling * (1 + clock.random())) / 2;
}

/** Ends early, without an error, on the signal or when `work` settles. */
export function pause(
  clock: Clock,
  ms: number,
  signal: AbortSignal,
  work?: Promise<unknown>,
): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = (): void => {
      cancel();
      signal.removeEventListener('abort', end);
      resolve();
    };
    const cancel = clock.after(ms, end);
    signal.addEventListener('abort', end);
    work?.then(end, end);
  });
}
