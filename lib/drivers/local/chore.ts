import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { DriverClock } from '../kit/clock.ts';

/** How long a chore may hold the event loop, which it may share with the functions. */
const SLICE_MS = 20;

/** Await it before each step of a chore. False means stop: the driver is closing. */
export type Proceed = () => Promise<boolean>;

/** Each wait of a chore takes a turn of a busy event loop, so steps in a row fall behind short jobs. */
const STEPS_AT_ONCE = 16;

export async function inParallel<T>(items: T[], step: (item: T) => Promise<void>): Promise<void> {
  const limit = pLimit(STEPS_AT_ONCE);
  await Promise.all(items.map((item) => limit(step, item)));
}

/** Background work that runs after it is asked for, once for many asks, and never twice at once. */
export class Chore {
  #asked = false;
  #closed = false;
  #running?: Promise<void>;

  /** `work` handles its own errors. */
  constructor(
    private readonly clock: DriverClock,
    private readonly work: (proceed: Proceed) => Promise<void>,
  ) {}

  ask(): void {
    if (this.#closed) return;
    this.#asked = true;
    this.#running ??= this.#run();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#running;
  }

  async #run(): Promise<void> {
    while (this.#asked) {
      // Lets the rest of a batch of commands arrive first: it may cancel the work.
      await nextTurn();
      this.#asked = false;
      let sliceEnd = this.clock.elapsed() + SLICE_MS;
      await this.work(async () => {
        if (this.clock.elapsed() > sliceEnd) {
          await nextTurn();
          sliceEnd = this.clock.elapsed() + SLICE_MS;
        }
        return !this.#closed;
      });
    }
    this.#running = undefined;
  }
}
