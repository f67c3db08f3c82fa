// The queue from which the event pump sends.
import type { CheckpointEntry, RmEvent } from '../../protocol/rm.ts';

type Item = { event: RmEvent } | { entry: CheckpointEntry } | { reached(): void };

/** The head of the queue, as one call carries it. */
export interface Batch {
  events: RmEvent[];
  checkpoint?: CheckpointEntry[];
  /** Takes the batch out, once the functions have it. */
  stored(): void;
}

/** What one run has yet to store. One queue, so that no entry overtakes an event before it. */
export class Outbox {
  readonly #items: Item[] = [];
  #abandoned = false;

  get empty(): boolean {
    return this.#items.length === 0;
  }

  report(event: RmEvent): void {
    this.#items.push({ event });
  }

  /** Queues the entries, and resolves once they and all before them are stored. */
  commit(entries: CheckpointEntry[]): Promise<void> {
    if (this.#abandoned) return Promise.resolve();
    for (const entry of entries) this.#items.push({ entry });
    return new Promise((reached) => this.#items.push({ reached }));
  }

  /** Returns the first items, which stay queued until the batch's `stored` is called. */
  peek(limit: number): Batch {
    const items = this.#items.slice(0, limit);
    const entries = items.flatMap((item) => ('entry' in item ? item.entry : []));
    return {
      events: items.flatMap((item) => ('event' in item ? item.event : [])),
      checkpoint: entries.length > 0 ? entries : undefined,
      stored: () => this.#drop(items.length),
    };
  }

  /** Empties the queue of a run that is over, and resolves every commit that waits. */
  abandon(): void {
    this.#abandoned = true;
    this.#drop(this.#items.length);
  }

  #drop(count: number): void {
    for (const item of this.#items.splice(0, count)) if ('reached' in item) item.reached();
  }
}
