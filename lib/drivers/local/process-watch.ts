// Waits for what the kernel tells only a parent. One timer serves all the waits of a kind, and
// runs only while there are any.
import { type Clock, every } from '../../base/clock.ts';
import { ProcessTable } from './process-table.ts';
import type { Stop } from './stop.ts';

/** Signalled processes are usually gone in milliseconds, but may take their whole grace. */
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 200;

/** Finds only adopted wrappers that were killed: any other ending is written to a watched file. */
const ADOPTED_CHECK_MS = 1000;

/** Takes the steps of all stops, and checks on all adopted containers. */
export class ProcessWatch {
  readonly #stops = new Set<Stop>();
  #cancelStep?: () => void;
  #nextStepAt = Infinity;
  #pauseMs = FIRST_PAUSE_MS;
  /** Scans take at most half of the event loop's time, however many containers end. */
  #restUntil = 0;
  #table?: ProcessTable;
  #closed = false;
  readonly #adopted = new Set<() => void>();
  #cancelCheck?: () => void;

  constructor(private readonly clock: Clock) {}

  /** Takes the stop's steps until it is done. Call it again when the next step may come early. */
  follow(stop: Stop): void {
    if (this.#closed) return;
    this.#stops.add(stop);
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#stepIn(0);
  }

  /** Calls `check` now and then, until the returned function is called. */
  checkAdopted(check: () => void): () => void {
    this.#adopted.add(check);
    this.#cancelCheck ??= every(this.clock, ADOPTED_CHECK_MS, () => {
      for (const each of this.#adopted) each();
    });
    return () => {
      this.#adopted.delete(check);
      if (this.#adopted.size > 0) return;
      this.#cancelCheck?.();
      this.#cancelCheck = undefined;
    };
  }

  close(): void {
    this.#closed = true;
    this.#stops.clear();
    this.#cancelStep?.();
    this.#cancelCheck?.();
  }

  #stepIn(delayMs: number): void {
    const now = this.clock.elapsed();
    const at = Math.max(now + delayMs, this.#restUntil);
    if (at >= this.#nextStepAt) return;
    this.#cancelStep?.();
    this.#nextStepAt = at;
    this.#cancelStep = this.clock.after(at - now, () => this.#step());
  }

  #step(): void {
    this.#nextStepAt = Infinity;
    // A stop that is added during the step may be of a container that is newer than the scan.
    const stops = [...this.#stops];
    const since = stops.reduce((least, { tree }) => Math.min(least, +tree.since), Infinity);
    let table: ProcessTable | undefined;
    const scan = (): ProcessTable => {
      if (table) return table;
      const began = this.clock.elapsed();
      this.#table = table = new ProcessTable(since, this.#table);
      this.#restUntil = 2 * this.clock.elapsed() - began;
      return table;
    };
    const now = this.clock.elapsed();
    let pauseMs = this.#pauseMs;
    this.#pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS);
    for (const stop of stops) {
      try {
        if (stop.step(scan, now)) this.#stops.delete(stop);
      } catch (error) {
        // Not knowing is no ending, as when no descriptor is left. The next step tries again.
        if (!(error as NodeJS.ErrnoException).syscall) throw error;
      }
      if (stop.killAt > now) pauseMs = Math.min(pauseMs, stop.killAt - now);
    }
    if (this.#stops.size > 0) this.#stepIn(pauseMs);
  }
}
