/** Time and chance, passed in so that tests can run days in a moment and replay a failure. */
export interface Clock {
  now(): number;
  /** A time that never steps. A platform that freezes its functions has none that can be trusted. */
  monotonic?(): number;
  /** Returns early, without an error, if the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  random(): number;
  /** Unique and unguessable, of letters and digits. */
  id(): string;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  id: () => crypto.randomUUID().replaceAll('-', ''),
  sleep: (ms, signal) =>
    new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
      signal?.addEventListener('abort', wake);
    }),
};

/** A random wait below 20 ms that doubles with each try, up to 500 ms. */
export function jitter(clock: Clock, tries: number): Promise<void> {
  return clock.sleep(clock.random() * Math.min(500, 20 * 2 ** tries));
}
