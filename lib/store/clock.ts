// What the store adds to the clock of lib/base: ids, a monotonic time, and its own back-off.
import { type Clock, pause, systemClock } from '../base/clock.ts';

/** The clock of the store and the functions. */
export interface StoreClock extends Clock {
  /** Returns a time that never steps. A platform that freezes its functions has none to trust. */
  monotonic?(): number;
  /** Returns an id of letters and digits that is unique and cannot be guessed. */
  id(): string;
}

/** The machine's own time, with random ids. */
export const systemStoreClock: StoreClock = {
  ...systemClock,
  id: () => crypto.randomUUID().replaceAll('-', ''),
};

/** Waits for a random time below a ceiling, which is 20 ms and doubles with each try up to 500 ms. */
export function jitter(clock: Clock, tries: number): Promise<void> {
  return pause(clock, clock.random() * Math.min(500, 20 * 2 ** tries));
}
