// What a store is made from, and the parts of it that its helpers use.
import type { Clock } from '../base/clock.ts';
import type { Policy } from '../state/index.ts';
import { Cache } from './cache.ts';
import type { UpkeepPolicy } from './limits.ts';
import type { Table } from './table.ts';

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

/** The parts of a `Store` that its helpers take, so that they need not import it. */
export interface StoreContext {
  readonly table: Table;
  readonly clock: Clock;
  readonly cache: Cache;
  readonly options: StoreOptions;
}
