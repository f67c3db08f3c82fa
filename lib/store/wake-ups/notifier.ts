// Long polls, and the notices within one function instance that end them.
import { type Clock, pause } from '../../base/clock.ts';

/** How long a long poll waits, and how often it looks meanwhile. */
export interface Waiting {
  waitMs: number;
  /** How soon to look again for what another function instance may have stored. */
  recheckMs: number;
  signal?: AbortSignal;
}

interface Listener {
  topics: string[];
  notified: AbortController;
  dueAt: number;
}

/** Ends long polls early when this same function instance stores what they wait for. */
export class Notifier {
  readonly #listeners = new Set<Listener>();

  constructor(private readonly clock: Clock) {}

  /** Wakes those who watch the topic. For a timer it says when that is due, which spares them a read. */
  notify(topic: string, dueAt = Infinity): void {
    for (const listener of this.#listeners) {
      if (!listener.topics.includes(topic)) continue;
      listener.dueAt = Math.min(listener.dueAt, dueAt);
      // With no reason it would make an exception, stack and all.
      listener.notified.abort(topic);
    }
  }

  /**
   * Looks until it finds something or the time is up, and returns what it saw last. Each look is
   * given the earliest time that was notified since the one before it began.
   */
  async watch<T extends { found: boolean; againAt?: number }>(
    topics: string[],
    { waitMs, recheckMs, signal }: Waiting,
    look: (dueAt: number) => Promise<T>,
  ): Promise<T> {
    const began = this.clock.now();
    const deadline = began + waitMs;
    for (let dueAt = Infinity; ;) {
      // Listening starts before the look, so nothing stored during it is missed.
      const listener = { topics, notified: new AbortController(), dueAt: Infinity };
      const stop = (): void => listener.notified.abort();
      this.#listeners.add(listener);
      signal?.addEventListener('abort', stop);
      try {
        const seen = await look(dueAt);
        const now = this.clock.now();
        // A clock that is put back would lengthen the wait by as much.
        const over = now >= deadline || (now < began - recheckMs && waitMs < Infinity);
        if (seen.found || over || signal?.aborted) return seen;
        const until = Math.min(deadline, now + recheckMs, seen.againAt ?? Infinity);
        const notified = listener.notified.signal;
        // Even a notice that came during the look waits one turn, so a burst costs one more look.
        if (notified.aborted) await pause(this.clock, 0);
        else await pause(this.clock, Math.max(1, until - now), notified);
        if (signal?.aborted) return seen;
        ({ dueAt } = listener);
      } finally {
        this.#listeners.delete(listener);
        signal?.removeEventListener('abort', stop);
      }
    }
  }
}
