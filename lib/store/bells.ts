import type { Clock } from './clock.ts';

export interface Waiting {
  waitMs: number;
  /** How soon to look again for what another function instance may have stored. */
  recheckMs: number;
  signal?: AbortSignal;
}

/** Ends long polls early when this same function instance stores what they wait for. */
export class Bells {
  readonly #listeners = new Set<{ topics: string[]; rung: AbortController }>();

  constructor(private readonly clock: Clock) {}

  ring(topic: string): void {
    for (const { topics, rung } of this.#listeners) if (topics.includes(topic)) rung.abort();
  }

  /** Looks until it finds something or the time is up, and returns what it saw last. */
  async watch<T extends { found: boolean; againAt?: number }>(
    topics: string[],
    { waitMs, recheckMs, signal }: Waiting,
    look: () => Promise<T>,
  ): Promise<T> {
    const deadline = this.clock.now() + waitMs;
    for (;;) {
      // Listening starts before the look, so nothing stored during it is missed.
      const listener = { topics, rung: new AbortController() };
      const stop = (): void => listener.rung.abort();
      this.#listeners.add(listener);
      signal?.addEventListener('abort', stop);
      try {
        const seen = await look();
        const now = this.clock.now();
        if (seen.found || now >= deadline || signal?.aborted) return seen;
        const until = Math.min(deadline, now + recheckMs, seen.againAt ?? Infinity);
        await this.clock.sleep(Math.max(1, until - now), listener.rung.signal);
        if (signal?.aborted) return seen;
      } finally {
        this.#listeners.delete(listener);
        signal?.removeEventListener('abort', stop);
      }
    }
  }
}
