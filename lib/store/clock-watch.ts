// Finds steps of the clock, so that the core can keep them from firing its timers or putting them
// off.
import type { Clock } from '../base/clock.ts';
import { isRecent } from '../protocol/contact.ts';
import type { TimeFacts } from '../state/index.ts';

/** Longer than a poll holds, so that a sidecar's calls vouch for the clock without a break. */
const CONFIRMED_MS = 60_000;

/** A smaller step is no worse than the difference between two servers' clocks. */
const LEAST_STEP_MS = 5_000;

/** One reading of the clock, with what is known of whether it is right. */
export type Look = TimeFacts & { now: number };

/** What one function instance finds out about its clock, from signatures and a monotonic clock. */
export class ClockWatch {
  #confirmedAt: number | null = null;
  /** The date less the monotonic time, at the last look. */
  #offset?: number;
  #leap: TimeFacts['leap'];

  /** A sidecar has signed a call with a time that is close to this one. */
  confirm(now: number): void {
    this.#confirmedAt = now;
  }

  look(clock: Clock, neverFrozen = false): Look {
    const now = clock.now();
    if (neverFrozen) {
      const offset = now - clock.elapsed();
      const step = Math.round(offset - (this.#offset ?? offset));
      this.#offset = offset;
      if (step >= LEAST_STEP_MS) this.#leap = { from: now - step, to: now };
      if (step <= -LEAST_STEP_MS) this.#leap = undefined;
    }
    return { now, confirmed: isRecent(this.#confirmedAt, now, CONFIRMED_MS), leap: this.#leap };
  }
}
