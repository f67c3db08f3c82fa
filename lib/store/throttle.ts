// Keeps a chore from being repeated too soon.
import { LRUCache } from 'lru-cache';
import { isRecent } from '../protocol/contact.ts';

/** Holds, by name, when each chore was last done. */
export class Throttle extends LRUCache<string, number> {
  constructor() {
    super({ max: 1000 });
  }

  /** Says whether the chore is due, and if so takes it, so that other requests leave it. */
  claim(chore: string, now: number, everyMs: number): boolean {
    if (isRecent(this.get(chore) ?? null, now, everyMs)) return false;
    this.set(chore, now);
    return true;
  }
}
