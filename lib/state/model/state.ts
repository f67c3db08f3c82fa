// An app's state: tables of records and their indexes, in B-trees that versions share.
import { EmptyBTree, type ISortedMap } from 'sorted-btree';
import type { RoleSpec, Spec } from '../../spec/spec.ts';
import { type Index, type Membership, membershipsOf, type Order, tableOf } from './indexes.ts';
import type { App, Change, Role, Table, Tables } from './records.ts';

interface Tree<K, V> extends ISortedMap<K, V> {
  /** Takes constant time: the two share their nodes until one of them is written. */
  clone(): Tree<K, V>;
}

/**
 * A tree's keys are all numbers or all strings. The library's own order allows for any mix, slowly.
 */
const compare = (a: Order, b: Order): number => (a < b ? -1 : a === b ? 0 : 1);

/** The class itself is a default export of CommonJS, which Node and bundlers import differently. */
const BTree = EmptyBTree.constructor as new (entries: undefined, order: typeof compare) => unknown;

const newTree = <K, V>(): Tree<K, V> => new BTree(undefined, compare) as Tree<K, V>;

/** The size is kept so that a write need not turn the record that it replaces into JSON. */
interface Row {
  record: unknown;
  bytes: number;
}

interface Contents {
  rows: Map<Table, Tree<string, Row>>;
  indexes: Tree<string, Tree<Order, string>>;
  bytes: Map<Table, number>;
}

/** Where a walk of an index begins, and which way it goes. */
export interface Walk<K> {
  after?: K;
  reverse?: boolean;
}

/** Returns a text's size in bytes. It is never less than the size in UTF-8, and exact for ASCII. */
export function bytesOf(json: string | undefined): number {
  return json ? json.length + surplusOf(json) : 0;
}

/** What `bytesOf` adds to a text's length. Asking it of the parts spares joining a longer text. */
export function surplusOf(text = ''): number {
  return 2 * (text.match(/[\u0080-\uffff]/g)?.length ?? 0);
}

/**
 * All that is known of one app at one version. It never changes, so any number of requests can
 * share it; the next version shares whatever a commit left alone. Everything is kept sorted, so a
 * state loaded cold leads to the same decisions as one that has been warm for days.
 */
export class State {
  static readonly EMPTY = new State(0, { rows: new Map(), indexes: newTree(), bytes: new Map() });

  constructor(
    readonly version: number,
    protected contents: Contents,
  ) {}

  /** The size of all its records as JSON. */
  get bytes(): number {
    return [...this.contents.bytes.values()].reduce((sum, bytes) => sum + bytes, 0);
  }

  /**
   * The same object until writes are taken back. It is a key for what is worked out from the state.
   */
  get lineOfWrites(): object {
    return this.contents;
  }

  get exists(): boolean {
    return this.size('app') > 0;
  }

  get app(): App {
    return this.must('app', '');
  }

  get spec(): Spec {
    return this.must('specs', String(this.app.revision));
  }

  /** Pending or running: the app wants its instances to have containers. */
  get active(): boolean {
    return !this.app.ending;
  }

  /** The roles in order of priority, with dropped ones until they have drained. */
  get roles(): Role[] {
    return [...this.rows('roles')].map(([, role]) => role).sort((a, b) => a.priority - b.priority);
  }

  /** Returns the role's current spec, or `undefined` for a role that has been dropped. */
  roleSpec(role: string): RoleSpec | undefined {
    const { roles } = this.spec;
    return Object.hasOwn(roles, role) ? roles[role] : undefined;
  }

  get<T extends Table>(table: T, key: string): Tables[T] | undefined {
    return this.contents.rows.get(table)?.get(key)?.record as Tables[T] | undefined;
  }

  /** Returns a row that an invariant says is there, and throws if it is not. */
  must<T extends Table>(table: T, key: string): Tables[T] {
    const record = this.get(table, key);
    if (record === undefined) throw new Error(`Broken state: ${table} has no row "${key}".`);
    return record;
  }

  size(table: Table): number {
    return this.contents.rows.get(table)?.size ?? 0;
  }

  bytesIn(table: Table): number {
    return this.contents.bytes.get(table) ?? 0;
  }

  /** Returns the number of rows in an index, without walking it. */
  count(index: Index): number {
    return this.contents.indexes.get(index)?.size ?? 0;
  }

  /**
   * Yields a table's rows in order of key. Like `members`, it may be walked while a draft is being
   * written.
   */
  *rows<T extends Table>(table: T, after?: string): Generator<[string, Tables[T]]> {
    for (let row; (row = this.contents.rows.get(table)?.nextHigherPair(after)); after = row[0]) {
      yield [row[0], row[1].record as Tables[T]];
    }
  }

  *entries(index: Index, { after, reverse }: Walk<Order> = {}): Generator<[Order, string]> {
    const next = reverse ? 'nextLowerPair' : 'nextHigherPair';
    for (let entry; (entry = this.contents.indexes.get(index)?.[next](after)); after = entry[0]) {
      yield entry;
    }
  }

  *keys(index: Index): Generator<string> {
    for (const [, key] of this.entries(index)) yield key;
  }

  /** Yields the records in an index, in its order. */
  *members<T extends Table>(index: Index<T>, walk?: Walk<Order>): Generator<Tables[T]> {
    for (const [, key] of this.entries(index, walk)) yield this.must(tableOf(index), key);
  }

  first<T extends Table>(index: Index<T>, walk?: Walk<Order>): Tables[T] | undefined {
    for (const record of this.members(index, walk)) return record;
    return undefined;
  }

  /** The changes that build this state from nothing. */
  *dump(): Generator<Change> {
    for (const table of [...this.contents.rows.keys()].sort()) {
      for (const [key, { record }] of this.contents.rows.get(table)?.entries() ?? []) {
        yield [table, key, record] as Change;
      }
    }
  }

  /** A state that shares this one's trees, and whose own trees may be written. */
  protected static fork({ contents }: State): Contents {
    const rows = new Map([...contents.rows].map(([table, tree]) => [table, tree.clone()]));
    return { rows, indexes: contents.indexes.clone(), bytes: new Map(contents.bytes) };
  }
}

/** A state with the time at which it is looked at. A draft is one, less the means to write. */
export type StateAt = State & { readonly now: number };

/**
 * The next version of a state, while it is being made. The state that it began from is untouched.
 */
export class Builder extends State {
  /** Indexes that are this builder's own, so that writing them shows nowhere else. */
  readonly #owned = new Map<Index, Tree<Order, string>>();

  constructor(base: State, version: number) {
    super(version, State.fork(base));
  }

  /** Says whether that changed anything. A caller that has the record as JSON passes that too. */
  apply([table, key, record]: Change, json = JSON.stringify(record)): boolean {
    if (key !== undefined) return this.#set(table, key, record, json);
    const had = this.size(table) > 0;
    for (const [each] of this.rows(table)) this.#set(table, each, undefined);
    return had;
  }

  /** What has been built so far. Later writes do not show in it. */
  build(version = this.version): State {
    this.#owned.clear();
    return new State(version, State.fork(this));
  }

  protected restore(built: State): void {
    this.#owned.clear();
    this.contents = State.fork(built);
  }

  #set<T extends Table>(table: T, key: string, record?: Tables[T], json?: string): boolean {
    const rows = this.contents.rows.get(table) ?? newTree<string, Row>();
    const old = rows.get(key);
    const [bytes, oldBytes] = [bytesOf(json), old?.bytes ?? 0];
    if (bytes === oldBytes && json === JSON.stringify(old?.record)) return false;
    this.contents.bytes.set(table, this.bytesIn(table) + bytes - oldBytes);

    this.contents.rows.set(table, rows);
    if (record === undefined) rows.delete(key);
    else rows.set(key, { record, bytes });

    // A record is in a dozen indexes or so, and searching so few is quicker than making a map.
    const before = [...membershipsOf(table, key, old?.record as Tables[T])];
    const after = [...membershipsOf(table, key, record)];
    for (const each of after) if (!isAmong(before, each)) this.#writable(each[0]).set(each[1], key);
    for (const each of before) if (!isAmong(after, each)) this.#leave(each[0], each[1]);
    return true;
  }

  #leave(index: Index, order: Order): void {
    const members = this.#writable(index);
    members.delete(order);
    if (members.size > 0) return;
    this.contents.indexes.delete(index);
    this.#owned.delete(index);
  }

  #writable(index: Index): Tree<Order, string> {
    let own = this.#owned.get(index);
    if (own) return own;
    own = this.contents.indexes.get(index)?.clone() ?? newTree<Order, string>();
    this.#owned.set(index, own);
    this.contents.indexes.set(index, own);
    return own;
  }
}

function isAmong(memberships: Membership[], wanted: Membership): boolean {
  for (const each of memberships) if (each[1] === wanted[1] && each[0] === wanted[0]) return true;
  return false;
}
