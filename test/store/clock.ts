import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../../lib/store/clock.ts';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** A linear congruential generator, in [0, 1). */
export function seeded(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** A sleep moves the time on and returns, unless the clock is `held`. */
export class TestClock implements Clock {
  /** Sleeps last until `advance` reaches their end, or their signal aborts. */
  held = false;
  readonly sleepers = new Set<{ until: number; wake(): void }>();
  readonly random = seeded(1);
  #now = Date.UTC(2030, 0);

  now = () => this.#now;
  id = () => randomUUID().replaceAll('-', '');

  async sleep(ms: number, signal?: AbortSignal) {
    if (signal?.aborted || ms === 0) return setImmediate();
    if (!this.held) return setImmediate(this.advance(Math.ceil(ms)));
    return new Promise<void>((resolve) => {
      const wake = () => {
        this.sleepers.delete(sleeper);
        resolve();
      };
      const sleeper = { until: this.#now + ms, wake };
      this.sleepers.add(sleeper);
      signal?.addEventListener('abort', wake);
    });
  }

  advance(ms: number) {
    this.#now += ms;
    for (const { until, wake } of this.sleepers) if (until <= this.#now) wake();
  }
}
