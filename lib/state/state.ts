import { EmptyBTree } from 'sorted-btree';
import type { RoleSpec, Spec } from '../spec/spec.ts';
import { membershipsOf, tableOf, type Group, type Order } from './groups.ts';
import type { App, Change, Role, Table, Tables } from './records.ts';

interface Tree<K, V> {
  readonly size: number;
  get(key: K): V | undefined;
  set(key: K, value: V): unknown;
  delete(key: K): unknown;
  nextHigherPair(key: K | undefined): [K, V] | undefined;
  nextLowerPair(key: K | undefined): [K, V] | undefined;
  /** Takes constant time: the two share their nodes until one of them is written. */
  clone(): Tree<K, V>;
}

const newTree = <K, V>(): Tree<K, V> => EmptyBTree.clone() as unknown as Tree<K, V>;

interface Contents {
  rows: Map<Table, Tree<string, unknown>>;
  groups: Tree<string, Tree<Order, string>>;
  bytes: Map<Table, number>;
}

export interface Walk<K> {
  after?: K;
  reverse?: boolean;
}

/** Never less than the size in UTF-8, and exact for ASCII. */
export function bytesOf(json: string | undefined): number {
  return json ? json.length + 2 * (json.match(/[\u0080-\uffff]/g)?.length ?? 0) : 0;
}

/**
 * All that is known of one app at one version. It never changes, so any number of requests can
 * share it; the next version shares whatever a commit left alone. Everything is kept sorted, so a
 * state loaded cold leads to the same decisions as one that has been warm for days.
 */
export class State {
  static readonly EMPTY = new State(0, { rows: new Map(), groups: newTree(), bytes: new Map() });

  constructor(
    readonly version: number,
    protected contents: Contents,
  ) {}

  /** Of its records as JSON. */
  get bytes(): number {
    return [...this.contents.bytes.values()].reduce((sum, bytes) => sum + bytes, 0);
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

  /** In order of priority. It includes dropped roles until they have drained. */
  get roles(): Role[] {
    return [...this.rows('roles')].map(([, role]) => role).sort((a, b) => a.priority - b.priority);
  }

  /** Nothing for a role that has been dropped from the spec. */
  roleSpec(role: string): RoleSpec | undefined {
    const { roles } = this.spec;
    return Object.hasOwn(roles, role) ? roles[role] : undefined;
  }

  get<T extends Table>(table: T, key: string): Tables[T] | undefined {
    return this.contents.rows.get(table)?.get(key) as Tables[T] | undefined;
  }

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

  count(group: Group): number {
    return this.contents.groups.get(group)?.size ?? 0;
  }

  /** In order of key. Like `members`, it may be walked while a draft is being written. */
  *rows<T extends Table>(table: T, after?: string): Generator<[string, Tables[T]]> {
    for (let row; (row = this.contents.rows.get(table)?.nextHigherPair(after)); after = row[0]) {
      yield row as [string, Tables[T]];
    }
  }

  *entries(group: Group, { after, reverse }: Walk<Order> = {}): Generator<[Order, string]> {
    const next = reverse ? 'nextLowerPair' : 'nextHigherPair';
    for (let entry; (entry = this.contents.groups.get(group)?.[next](after)); after = entry[0]) {
      yield entry;
    }
  }

  *keys(group: Group): Generator<string> {
    for (const [, key] of this.entries(group)) yield key;
  }

  *members<T extends Table>(group: Group<T>, walk?: Walk<Order>): Generator<Tables[T]> {
    for (const [, key] of this.entries(group, walk)) yield this.must(tableOf(group), key);
  }

  first<T extends Table>(group: Group<T>, walk?: Walk<Order>): Tables[T] | undefined {
    for (const record of this.members(group, walk)) return record;
    return undefined;
  }

  /** The changes that build this state from nothing. */
  *dump(): Generator<Change> {
    for (const table of [...this.contents.rows.keys()].sort()) {
      for (const [key, record] of this.rows(table)) yield [table, key, record] as Change;
    }
  }

  /** A state that shares this one's trees, and whose own trees may be written. */
  protected static fork({ contents }: State): Contents {
    const rows = new Map([...contents.rows].map(([table, tree]) => [table, tree.clone()]));
    return { rows, groups: contents.groups.clone(), bytes: new Map(contents.bytes) };
  }
}

/** The next version of a state, while it is being made. The state that it began from is untouched. */
export class Builder extends State {
  /** Groups that are this builder's own, so that writing them shows nowhere else. */
  readonly #owned = new Set<Tree<Order, string>>();

  constructor(base: State, version: number) {
    super(version, State.fork(base));
  }

  /** Says whether that changed anything. */
  apply([table, key, record]: Change): boolean {
    if (key !== undefined) return this.#set(table, key, record);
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

  #set<T extends Table>(table: T, key: string, record: Tables[T] | undefined): boolean {
    const old = this.get(table, key);
    const [before, after] = [JSON.stringify(old), JSON.stringify(record)];
    if (before === after) return false;
    this.contents.bytes.set(table, this.bytesIn(table) + bytesOf(after) - bytesOf(before));

    const rows = this.contents.rows.get(table) ?? newTree();
    this.contents.rows.set(table, rows);
    if (record === undefined) rows.delete(key);
    else rows.set(key, record);

    const left = new Map(membershipsOf(table, key, old));
    for (const [group, order] of membershipsOf(table, key, record)) {
      if (left.get(group) === order) left.delete(group);
      else this.#writable(group).set(order, key);
    }
    for (const [group, order] of left) {
      if (this.count(group) === 1) this.contents.groups.delete(group);
      else this.#writable(group).delete(order);
    }
    return true;
  }

  #writable(group: Group): Tree<Order, string> {
    const shared = this.contents.groups.get(group);
    if (shared && this.#owned.has(shared)) return shared;
    const own = shared?.clone() ?? newTree<Order, string>();
    this.#owned.add(own);
    this.contents.groups.set(group, own);
    return own;
  }
}
