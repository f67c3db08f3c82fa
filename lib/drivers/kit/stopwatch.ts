// Times a condition that matters only once it has lasted, such as a server's silence.
import type { Clock } from '../../base/clock.ts';

/** Measures how long a condition has held without a break. */
export class Stopwatch {
  #startedAt?: number;

  constructor(private readonly clock: Clock) {}

  /** Starts it or lets it run on while the condition holds, and otherwise resets it. */
  runIf(holds: boolean): this {
    this.#startedAt = holds ? (this.#startedAt ?? this.clock.elapsed()) : undefined;
    return this;
  }

  /** Whether it runs, and has done so for at least `ms`. */
  hasRun(ms: number): boolean {
    return this.clock.elapsed() - (this.#startedAt ?? Infinity) >= ms;
  }
}
