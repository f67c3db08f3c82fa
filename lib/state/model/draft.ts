// The draft of a commit: the one thing that a step or a review writes to. It logs each change and
// each history entry, and keeps the commit's budget.
//
// Work that does not fit the budget is left out, and no note is kept of it: a full commit sets the
// app's timer to now (`review/markers.ts`), and the next review finds the rest in the state. So a
// loop over many rows goes through one of the budget's methods below, and a write that would hide
// the rest from that review is made only if `workThrough` allows it. The linter refuses a bare loop
// over an index, and any other use of `full`.
import type { Index } from './indexes.ts';
import { COMMIT_BUDGET_BYTES } from './limits.ts';
import type { App, Change, Reason, Table, Tables } from './records.ts';
import { POLICIES } from './slow/policies.ts';
import type { Policy } from './slow/policy.ts';
import { Builder, bytesOf, type State, surplusOf } from './state.ts';

interface Logged {
  change: Change;
  json: string;
}

/** What the store knows, besides the time, of how far the times in a state can be trusted. */
export interface TimeFacts {
  /** The end of the last outage of the cluster's sidecar. The store gives it if `hasLapse`. */
  blindUntil?: number;
  /** A sidecar's clock agrees with ours. Without that, a time far ahead may be the right one. */
  confirmed?: boolean;
  /** The dates that our clock skipped in its last step forward. */
  leap?: { from: number; to: number };
}

/** A commit in the making. Decisions read their own writes from it, and touch nothing else. */
export class Draft extends Builder {
  readonly reasons: Reason[] = [];
  readonly #log: Logged[] = [];
  #spent = 0;
  #by?: string;

  constructor(
    base: State,
    readonly now: number,
    readonly policies: readonly Policy[] = POLICIES,
    readonly facts: TimeFacts = {},
  ) {
    super(base, base.version + 1);
  }

  /** Whether any write has changed a row. */
  get changed(): boolean {
    return this.#log.length > 0;
  }

  /** The number of changes so far, by which a caller can tell whether what it ran did anything. */
  get writes(): number {
    return this.#log.length;
  }

  /** The commit is as large as it should get. What is left to do must be found again from state. */
  get full(): boolean {
    return this.#spent >= COMMIT_BUDGET_BYTES;
  }

  /** Each row's last change, in an order that gives the same state. */
  get changes(): Change[] {
    return this.#lastOfEachRow().map(({ change }) => change);
  }

  get changesAsJson(): string {
    const changes = this.#lastOfEachRow().map(({ json }) => json);
    return `[${changes.join()}]`;
  }

  put<T extends Table>(table: T, key: string, record: Tables[T]): void {
    this.#record([table, key, record] as Change);
  }

  /** Changes some fields of a row and returns the new record. It throws if there is no such row. */
  patch<T extends Table>(table: T, key: string, fields: Partial<Tables[T]> & object): Tables[T] {
    const old = this.must(table, key);
    // Many patches clear what is clear already, and a put would turn both records into JSON to see that.
    if (hasFields(old as object, fields)) return old;
    const record = { ...(old as object), ...fields } as Tables[T];
    this.put(table, key, record);
    return record;
  }

  patchApp(fields: Partial<App>): void {
    this.patch('app', '', fields);
  }

  delete(table: Table, key: string): void {
    this.#record([table, key]);
  }

  clear(...tables: Table[]): void {
    for (const table of tables) this.#record([table]);
  }

  /** Adds an entry to the app's history. */
  note(kind: Reason['kind'], text: string, instance?: string): void {
    const reason = { kind, text, instance, ...(this.#by && { by: this.#by }) };
    this.reasons.push(reason);
    this.#spent += bytesOf(JSON.stringify(reason));
  }

  /** Adds an entry about an instance, as a sentence that begins with its name. */
  noteOn(kind: Reason['kind'], instance: string, words: string): void {
    this.note(kind, `${instance} ${words}.`, instance);
  }

  /**
   * Runs `decide`, and puts what it notes down to the token `by` or, with none, to Herdwick itself.
   */
  actFor<T>(by: string | undefined, decide: () => T): T {
    const before = this.#by;
    this.#by = by;
    try {
      return decide();
    } finally {
      this.#by = before;
    }
  }

  /** Yields the items for as long as the commit has room. */
  *budgeted<T>(items: Iterable<T>): Generator<T> {
    for (const item of items) {
      if (this.full) return;
      yield item;
    }
  }

  /** Yields the records in an index for as long as the commit has room. */
  budgetedRows<T extends Table>(index: Index<T>): Generator<Tables[T]> {
    return this.budgeted(this.members(index));
  }

  /** Acts on each item while the commit has room, and says whether every item had its turn. */
  reachAll<T>(items: Iterable<T>, act: (item: T) => void): boolean {
    for (const item of items) {
      if (this.full) return false;
      act(item);
    }
    return true;
  }

  /**
   * Acts on each item while the commit has room, and says whether there is still room afterwards.
   * Only then is it sure that nothing was left out, by `act` itself or by any work before this.
   */
  workThrough<T>(items: Iterable<T>, act: (item: T) => void): boolean {
    return this.reachAll(items, act) && !this.full;
  }

  /** Repeats a round until it writes nothing, or the commit is full. */
  repeatUntilSettled(round: () => void): void {
    for (let writes = -1; writes < this.writes && !this.full;) {
      writes = this.writes;
      round();
    }
  }

  /** Runs `decide`, and takes back all that it wrote if it throws. */
  atomically<T>(decide: () => T): T {
    const state = this.build();
    const [changes, reasons, spent] = [this.#log.length, this.reasons.length, this.#spent];
    try {
      return decide();
    } catch (error) {
      this.restore(state);
      [this.#log.length, this.reasons.length, this.#spent] = [changes, reasons, spent];
      throw error;
    }
  }

  #lastOfEachRow(): Logged[] {
    const seen: Partial<Record<Table, Set<string | undefined>>> = {};
    const last = this.#log.toReversed().filter(({ change: [table, key] }) => {
      const keys = (seen[table] ??= new Set());
      return !keys.has(key) && keys.add(key);
    });
    return last.reverse();
  }

  #record(change: Change): void {
    // Turning records into JSON is much of a large step's work, so each is turned once.
    const [table, key, record] = change;
    const recordJson = JSON.stringify(record);
    if (!this.apply(change, recordJson)) return;
    const json = recordJson
      ? `["${table}",${JSON.stringify(key)},${recordJson}]`
      : JSON.stringify(change);
    this.#log.push({ change, json });
    this.#spent += recordJson
      ? json.length + surplusOf(key) + surplusOf(recordJson)
      : bytesOf(json);
  }
}

function hasFields(record: object, fields: object): boolean {
  for (const name in fields) if (record[name as never] !== fields[name as never]) return false;
  return true;
}
