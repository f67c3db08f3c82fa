// The one way to wake a loop, such as a driver's. Commands and news only set fields and ring an alarm,
// and the loop then compares what is wanted with what is.
import { type Clock, pause } from './clock.ts';

/** How long work may hold the event loop, which it may share with the functions. */
const SLICE_MS = 20;

/**
 * Long work awaits this before each step, to let other work run. It resolves to false once the work
 * must stop, because the alarm is closed.
 */
export type Proceed = () => Promise<boolean>;

/** Lets one loop sleep until it has something to do. A ring while it is awake is not lost. */
export class Alarm {
  #rung = false;
  #wake?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly closed: AbortSignal,
  ) {}

  /** Ends the loop's present sleep, or else its next one. */
  readonly ring = (): void => {
    this.#rung = true;
    this.#wake?.();
  };

  /** Resolves at a ring, after `ms`, or once closed. Without a limit it sets no timer. */
  async sleep(ms = Infinity): Promise<void> {
    if (!this.#rung && !this.closed.aborted) {
      const cancel = ms < Infinity ? this.clock.after(ms, this.ring) : undefined;
      this.closed.addEventListener('abort', this.ring);
      await new Promise<void>((resolve) => (this.#wake = resolve));
      this.closed.removeEventListener('abort', this.ring);
      cancel?.();
    }
    this.#rung = false;
  }

  /**
   * Runs `work` after each ring: once for many rings, and never twice at once. Resolves when the
   * alarm is closed and no work is under way. `work` handles its own errors.
   */
  async serve(work: (proceed: Proceed) => void | Promise<void>): Promise<void> {
    const { clock, closed } = this;
    let sliceEnd = 0;
    const nextTurn = async (): Promise<void> => {
      await pause(clock, 0, closed);
      sliceEnd = clock.elapsed() + SLICE_MS;
    };
    for (;;) {
      await this.sleep();
      // The rest of a page of commands arrives first, as it may cancel the work.
      await nextTurn();
      if (closed.aborted) return;
      this.#rung = false;
      await work(async () => {
        if (clock.elapsed() > sliceEnd) await nextTurn();
        return !closed.aborted;
      });
    }
  }
}
