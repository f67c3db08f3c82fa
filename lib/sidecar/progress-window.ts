import type { EventOf } from '../protocol/rm.ts';
import type { Clock } from '../protocol/clock.ts';

/** Each batch of progress costs a commit. */
const WINDOW_MS = 60_000;

/** Keeps one run's latest progress by container, and passes it on at most once a window. */
export class ProgressWindow {
  readonly #latest = new Map<string, EventOf<'progress'>>();
  #cancelWindow?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly send: (event: EventOf<'progress'>) => void,
  ) {}

  add(event: EventOf<'progress'>): void {
    this.#latest.set(event.container, event);
    if (!this.#cancelWindow) this.#open();
  }

  /** For a container whose ending is about to be committed anyway. */
  flushOne(container: string): void {
    const event = this.#latest.get(container);
    this.#latest.delete(container);
    if (event) this.send(event);
  }

  close(): void {
    this.#cancelWindow?.();
    this.#flush();
  }

  #open(): void {
    const any = this.#latest.size > 0;
    this.#cancelWindow = any ? this.clock.after(WINDOW_MS, () => this.#open()) : undefined;
    this.#flush();
  }

  #flush(): void {
    for (const container of this.#latest.keys()) this.flushOne(container);
  }
}
