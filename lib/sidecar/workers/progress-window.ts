// Batches workers' reports of progress, so that their number does not decide the number of commits.
import type { Clock } from '../../base/clock.ts';
import type { EventOf } from '../../protocol/rm.ts';

/** Each batch of progress costs a commit. */
const DEFAULT_WINDOW_MS = 60_000;

/** Keeps one run's latest progress by container, and passes it on at most once a window. */
export class ProgressWindow {
  readonly #latest = new Map<string, EventOf<'progress'>>();
  #windowMs = DEFAULT_WINDOW_MS;
  #cancelWindow?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly send: (event: EventOf<'progress'>) => void,
  ) {}

  add(event: EventOf<'progress'>): void {
    // A phase that began and ended between two batches has still slowed their window.
    const phase = event.phase ?? this.#latest.get(event.container)?.phase;
    this.#latest.set(event.container, { ...event, phase });
    if (!this.#cancelWindow) this.#open();
  }

  resize(windowMs = DEFAULT_WINDOW_MS): void {
    const shorter = windowMs < this.#windowMs;
    this.#windowMs = windowMs;
    if (!shorter || !this.#cancelWindow) return;
    this.#cancelWindow();
    this.#open();
  }

  /** Passes on the progress of one container, whose ending is about to be committed anyway. */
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
    this.#cancelWindow = any ? this.clock.after(this.#windowMs, () => this.#open()) : undefined;
    this.#flush();
  }

  #flush(): void {
    for (const container of this.#latest.keys()) this.flushOne(container);
  }
}
