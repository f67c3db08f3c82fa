// What a store is made from. cached-log.ts adds reads and commits to it, and store.ts the queue.
import { type Clock, systemClock } from '../base/clock.ts';
import type { Policy } from '../state/index.ts';
import { Cache } from './cache.ts';
import type { Look } from './clock-watch.ts';
import type { UpkeepPolicy } from './limits.ts';
import type { WentBack } from './log/lineage.ts';
import type { Table } from './table.ts';
import { Notifier } from './wake-ups/notifier.ts';

/** The table and the platform's services that a `Store` is made from. */
export interface StoreOptions {
  table: Table;
  /** Takes work that goes on after the reply. It never rejects. */
  defer(work: Promise<void>): void;
  /** Takes failures that no caller will hear of. */
  report(error: unknown): void;
  /** No other store uses the table, so a cached app is read without it, and long polls wait longer. */
  exclusive?: boolean;
  /** The platform never freezes this process, so the clock's `elapsed` shows when the date steps. */
  neverFrozen?: boolean;
  cache?: Cache;
  clock?: Clock;
  upkeep?: UpkeepPolicy;
  /** All the slow policies that specs may name, if not just the built-in ones. */
  policies?: readonly Policy[];
}

/** The table, clock and memory of a `Store`, for the helpers that neither read nor change an app. */
export class StoreContext {
  readonly table: Table;
  readonly clock: Clock;
  readonly cache: Cache;
  readonly notifier: Notifier;
  /** How often a long poll looks for what other function instances may have stored. */
  readonly recheckMs: number;

  constructor(readonly options: StoreOptions) {
    this.clock = options.clock ?? systemClock;
    this.cache = options.cache ?? new Cache();
    this.table = options.table;
    this.notifier = new Notifier(this.clock);
    this.recheckMs = options.exclusive ? 30_000 : 1_000;
    // A step is found by comparing two looks, so the first is taken at once.
    this.look();
  }

  /** Reads the clock, with what is known of whether it is right. */
  look(): Look {
    return this.cache.clockWatch.look(this.clock, this.options.neverFrozen);
  }

  /** Logs that the store has gone back, and drops all that may have been read from what it lost. */
  wentBack(evidence: WentBack): void {
    this.cache.clear();
    this.options.report(evidence);
  }
}
