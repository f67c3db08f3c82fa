// The memory of one function instance, in its parts. The module that uses a part has its rules.
import { LRUCache } from 'lru-cache';
import { ClockWatch } from './clock-watch.ts';
import { StateCache } from './log/state-cache.ts';
import type { Heard, Offset, Sighting } from './sidecars/heard.ts';
import { Throttle } from './throttle.ts';

/**
 * What a warm function remembers. It holds data and never a promise, so Workers' requests may share
 * it, and losing any of it at any time costs only reads, and what is known of the clock's last step.
 */
export class Cache {
  readonly states: StateCache;
  /** Keeps the chores that requests share from being done by each of them. */
  readonly chores = new Throttle();
  /** By cluster, the latest that this function instance has issued. */
  readonly epochs = new LRUCache<string, number>({ max: 1000 });
  /** By `sk`, the items of the partition `liveness`, as last read or written here. */
  readonly heard = new LRUCache<string, Heard>({ max: 1000 });
  /** By the same key, what was last read there, from which this clock's lead is learnt. */
  readonly sightings = new LRUCache<string, Sighting>({ max: 1000 });
  /** By the same key, how this clock compares with the sidecar's. */
  readonly offsets = new LRUCache<string, Offset>({ max: 1000 });
  /** By name, as `access-lists.ts` last read them. */
  readonly accessLists = new Map<string, { version: number; entries: unknown[]; readAt: number }>();
  readonly clockWatch = new ClockWatch();

  constructor(maxBytes?: number) {
    this.states = new StateCache(maxBytes);
  }

  /** Forgets all that was read, and all chores, as the store has gone back. */
  clear(): void {
    for (const each of [this.states, this.chores, this.epochs, this.heard, this.accessLists])
      each.clear();
  }
}
