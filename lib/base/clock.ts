// The one clock, and the waits that are built on it.

/** A source of time and chance. It is passed in, so that a test can run days in a moment and replay them. */
export interface Clock {
  /** Returns the date in epoch milliseconds. It may step, in either direction. */
  now(): number;
  /**
   * Returns the milliseconds since some moment in the past. Setting the date does not move it, so a
   * wait that is measured by it is neither cut short nor drawn out.
   */
  elapsed(): number;
  /** Returns a number from 0 up to 1. */
  random(): number;
  /** Returns an id of letters and digits that is unique and cannot be guessed. */
  id(): string;
  /**
   * Makes the call once, and never before it has returned. A wait of 0 lasts to the end of the event
   * loop's turn. Returns a function that cancels it.
   */
  after(ms: number, call: () => void): () => void;
}

/** The longest timer that the platform can set. A longer one would fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Node's own globals. The dashboard loads this file too, and has no types for them. */
const platform = globalThis as {
  setImmediate?(call: () => void): unknown;
  clearImmediate?(immediate: unknown): void;
};

/** The machine's own time and chance. */
export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  random: () => Math.random(),
  id: () => crypto.randomUUID().replaceAll('-', ''),
  after(ms, call) {
    // Node's timers take at least 1 ms. Browsers and Workers have no other way to end a turn.
    if (ms === 0 && platform.setImmediate) {
      const immediate = platform.setImmediate(call);
      return () => platform.clearImmediate?.(immediate);
    }
    const timer = setTimeout(call, Math.max(0, Math.min(ms, MAX_TIMER_MS)));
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

/** Waits for a random time below a ceiling, which is 20 ms and doubles with each try up to 500 ms. */
export function jitter(clock: Clock, tries: number): Promise<void> {
  return pause(clock, clock.random() * Math.min(500, 20 * 2 ** tries));
}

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
export async function within<T>(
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
  try {
    return await work(deadline.signal);
  } finally {
    cancel();
    signal?.removeEventListener('abort', abort);
  }
}
