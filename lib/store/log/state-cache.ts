// The latest states of the apps that a function instance has read or written, up to a size.
import { LRUCache } from 'lru-cache';
import { CACHE_BYTES } from '../limits.ts';
import type { Confirmed } from './confirmed.ts';

/** What an empty state costs beyond its records. */
const OVERHEAD_BYTES = 4096;

const DESTROYED_APPS = 50;

/** Holds states by app, and lets go of the least recently used. */
export class StateCache {
  readonly #states: LRUCache<string, Confirmed>;
  /** The destroyed apps among them. Few are asked for again, and short jobs would fill the cache. */
  readonly #destroyed = new LRUCache<string, true>({
    max: DESTROYED_APPS,
    dispose: (_, app, reason) => reason === 'evict' && this.#states.delete(app),
  });

  constructor(maxBytes = CACHE_BYTES) {
    this.#states = new LRUCache({
      maxSize: maxBytes,
      // An app that is larger than the whole cache still stays, alone: reloading it is worse.
      sizeCalculation: ({ state }) => Math.min(maxBytes, state.bytes + OVERHEAD_BYTES),
    });
  }

  get(app: string): Confirmed | undefined {
    return this.#states.get(app);
  }

  /** Requests finish in any order, and the cache never goes back. */
  offer(app: string, confirmed: Confirmed): void {
    const held = this.#states.peek(app)?.state.version ?? 1;
    if (confirmed.state.version < held) return;
    this.#states.set(app, confirmed);
    if (confirmed.state.exists) this.#destroyed.delete(app);
    else this.#destroyed.set(app, true);
  }

  /** The app's next step begins with a read. */
  doubt(app: string): void {
    const held = this.#states.peek(app);
    if (held) this.#states.set(app, { ...held, checkedAt: -Infinity });
  }

  clear(): void {
    this.#states.clear();
  }
}
