// The memory of one function instance: apps' states, epochs, access lists, and what it did when.
import { LRUCache } from 'lru-cache';
import { isRecent } from '../protocol/contact.ts';
import { ClockWatch } from './clock-watch.ts';
import { CACHE_BYTES } from './limits.ts';
import type { Confirmed } from './log/shapes.ts';
import type { Heard, Sighting } from './sidecars/heard.ts';

/** What an empty state costs beyond its records. */
const OVERHEAD_BYTES = 4096;

const DESTROYED_APPS = 50;

/**
 * What a warm function remembers. It holds data and never a promise, so Workers' requests may share
 * it, and losing any of it at any time costs only reads, and what is known of the clock's last step.
 */
export class Cache {
  readonly #states: LRUCache<string, Confirmed>;
  /** The destroyed apps among them. Few are asked for again, and short jobs would fill the cache. */
  readonly #destroyed = new LRUCache<string, true>({
    max: DESTROYED_APPS,
    dispose: (_, app, reason) => reason === 'evict' && this.#states.delete(app),
  });
  /** When chores that should not be repeated too soon were last done. */
  readonly #chores = new LRUCache<string, number>({ max: 1000 });
  /** By cluster, the latest that this function instance has issued. */
  readonly epochs = new LRUCache<string, number>({ max: 1000 });
  /** By `sk`, the items of the partition `liveness`, as last read or written here. */
  readonly heard = new LRUCache<string, Heard>({ max: 1000 });
  /** By the same key, what was last read there, from which this clock's lead is learnt. */
  readonly sightings = new LRUCache<string, Sighting>({ max: 1000 });
  /** By name, as `access-lists.ts` last read them. */
  readonly accessLists = new Map<string, { version: number; entries: unknown[]; readAt: number }>();
  readonly clockWatch = new ClockWatch();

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

  /** Forgets all that was read, and all chores, as the store has gone back. */
  clear(): void {
    for (const each of [this.#states, this.#chores, this.epochs, this.heard, this.accessLists])
      each.clear();
  }

  /** The app's next step begins with a read. */
  doubt(app: string): void {
    const held = this.#states.peek(app);
    if (held) this.#states.set(app, { ...held, checkedAt: -Infinity });
  }

  /** Says whether the chore is due, and if so takes it, so that other requests leave it. */
  claim(chore: string, now: number, everyMs: number): boolean {
    if (isRecent(this.#chores.get(chore) ?? null, now, everyMs)) return false;
    this.#chores.set(chore, now);
    return true;
  }
}
