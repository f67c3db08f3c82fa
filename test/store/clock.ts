import { randomUUID } from 'node:crypto';
import type { Clock } from '../../lib/base/clock.ts';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** A linear congruential generator, in [0, 1). */
export function seeded(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** A clock's `after` that makes its call in the next turn, and does not move the time. */
export function atOnce(_ms: number, call: () => void) {
  const immediate = setImmediate(call);
  return () => clearImmediate(immediate);
}

/** A sleep moves the time on and returns, unless the clock is `held`. */
export class TestClock implements Clock {
  /** Sleeps last until `advance` reaches their end, or their signal aborts. */
  held = false;
  readonly sleepers = new Set<{ until: number; wake(): void }>();
  readonly random = seeded(1);
  #now = Date.UTC(2030, 0);

  now = () => this.#now;
  elapsed = () => this.#now;
  id = () => randomUUID().replaceAll('-', '');

  after(ms: number, call: () => void) {
    if (ms === 0 || !this.held) {
      if (ms > 0) this.advance(Math.ceil(ms));
      return atOnce(ms, call);
    }
    const cancel = () => void this.sleepers.delete(sleeper);
    const wake = () => {
      cancel();
      call();
    };
    const sleeper = { until: this.#now + ms, wake };
    this.sleepers.add(sleeper);
    return cancel;
  }

  advance(ms: number) {
    this.#now += ms;
    for (const { until, wake } of this.sleepers) if (until <= this.#now) wake();
  }
}
