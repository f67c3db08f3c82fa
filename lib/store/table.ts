// The seam under the commit log. A `Backend` keeps items, and `Table` adds what is the same on all
// of them: each item's format, the barrier of a restore, and paging.
import { Problem } from '../protocol/problem.ts';
import { absent, allOf, anyOf, type Condition, type Update, where } from './conditions.ts';
import type { Item, Key, Value } from './item.ts';
import { FORMAT, isReadable, OLDEST_FORMAT } from './upgrades.ts';

/** The `sk` of an item that a restore keeps at the end of a partition, so that no query gets past. */
export const BARRIER = '~~restoring';

/** The key of an item to delete, with what that costs. */
export interface SizedKey extends Key {
  /** DynamoDB's write units, which a deletion costs too. */
  units: number;
}

/** An item as it is read. Its records are in its own format until upgrades.ts has seen them. */
export type Stored<T> = T & { format: number };

/**
 * The outcome of a write. `sends` counts a back end's own resends, after which a refused write may
 * yet have been made.
 */
export interface Written {
  written: boolean;
  sends: number;
}

/** Some of a partition's items, in order. */
export interface Page<T = Item> {
  items: T[];
  /** The `sk` after which the partition may go on. */
  next?: string;
}

/** A value or a promise of it. A back end that has the answer at hand need not wrap it. */
export type Soon<T> = T | Promise<T>;

/**
 * Keeps items by partition (`pk`), in the order of the UTF-8 bytes of `sk`. Its duties:
 *
 * - A call on one item is atomic, its condition included. Nothing spans items.
 * - A write returns only once it would survive a power cut. A read sees every write that has
 *   returned, and neither a read nor a refusal shows one that could still be lost.
 * - A call that fails, or takes too long, throws `Outage`. Such a write may land at any later time.
 */
export interface Backend {
  get(key: Key): Soon<Item | undefined>;
  put(item: Item, when?: Condition): Soon<Written>;
  /** The item as it is afterwards, or nothing if the condition did not hold. */
  update(key: Key, update: Update, when?: Condition): Soon<Item | undefined>;
  delete(key: Key, when?: Condition): Soon<Written>;
  /**
   * In any order. If it fails, some may have gone. `units` is what each item took to write. It is
   * given when nobody waits for the call, so a back end that rations writes may spread them out.
   */
  deleteMany(keys: Key[], units?: number[]): Soon<void>;
  /** The first items above `after`, which may be empty. It may give fewer than `limit`. */
  page(pk: string, after: string, limit?: number): Soon<Page>;
  /** Throws `Outage` if a write would fail now. Only a back end that can tell for free has it. */
  checkWritable?(): Soon<void>;
  /** How the server's settings could lose an acknowledged write, if an operator chooses them. */
  risk?(): Soon<string | undefined>;
  /** Words that are the same on all servers that share this store. They hold no secret. */
  identity?(): Soon<string>;
}

/**
 * The error for a call to the back end that failed. It says nothing against the items that the call
 * was for.
 */
export class Outage extends Problem {
  /** Names the kind of failure alone: a client library's messages can quote credentials. */
  constructor(
    readonly what: string,
    cause?: unknown,
  ) {
    super('unavailable', `The store failed: ${what}. Try again.`, undefined, { cause });
  }
}

/** The error for a read that has met the barrier of a restore. */
export class Barred extends Outage {
  constructor() {
    super('a restore into it has not finished. If that was cut short, repeat it');
  }
}

const READABLE = anyOf(
  absent('format'),
  allOf(where('format', '>=', OLDEST_FORMAT), where('format', '<=', FORMAT)),
);

/** The store's items, on any back end. */
export class Table {
  constructor(private readonly backend: Backend) {}

  async get<T>({ pk, sk }: Key): Promise<Stored<T> | undefined> {
    const item = await this.backend.get({ pk, sk });
    return item && checked<T>(item);
  }

  /** An item that names its format keeps it, so that a copy of an older one is still upgraded. */
  async put<T extends Key>(item: T, when?: Condition): Promise<Written> {
    return this.backend.put(defined({ format: FORMAT, ...item }) as Item, when);
  }

  /**
   * The item as it is afterwards, or nothing if the condition or the format did not hold. An attribute
   * that is set to `undefined` is left as it is.
   */
  async update<T>(
    { pk, sk }: Key,
    update: Omit<Update, 'set'> & { set?: Partial<Item> },
    when?: Condition,
  ): Promise<T | undefined> {
    const item = await this.backend.update(
      { pk, sk },
      { ...update, set: defined({ format: FORMAT, ...update.set }) },
      when ? allOf(READABLE, when) : READABLE,
    );
    return item && checked<T>(item);
  }

  async delete({ pk, sk }: Key, when?: Condition): Promise<Written> {
    return this.backend.delete({ pk, sk }, when);
  }

  /** Keys that say what their items took to write are deleted at a pace that the back end can bear. */
  async deleteMany(keys: Key[] | SizedKey[]): Promise<void> {
    if (keys.length === 0) return;
    const units = keys.flatMap((key) => ('units' in key ? key.units : []));
    const bare = keys.map(({ pk, sk }) => ({ pk, sk }));
    await this.backend.deleteMany(bare, units.length > 0 ? units : undefined);
  }

  /** Why writes fail although reads may not, if the back end knows. */
  async writeFault(): Promise<string | undefined> {
    try {
      await this.backend.checkWritable?.();
      return undefined;
    } catch (error) {
      if (error instanceof Outage) return error.what;
      throw error;
    }
  }

  /** How the back end could lose what it has acknowledged, if it knows of a way. */
  async risk(): Promise<string | undefined> {
    return this.backend.risk?.();
  }

  /** Which store this is, if the back end can tell. `doctor` compares it between servers. */
  async identity(): Promise<string | undefined> {
    return this.backend.identity?.();
  }

  /** The first items of a partition, in one call. `next` is the `after` of the rest, if there may be any. */
  async page<T extends Key>(pk: string, after: string, limit?: number): Promise<Page<Stored<T>>> {
    const { items, next } = await this.backend.page(pk, after, limit);
    return { items: items.map((item) => checked<T>(item)), next };
  }

  /** A partition's items in order of `sk`. A page is read only when the last has been used. */
  async *query<T extends Key>(
    pk: string,
    { after = '', pageSize }: { after?: string; pageSize?: number } = {},
  ): AsyncGenerator<Stored<T>> {
    for (let from: string | undefined = after; from !== undefined;) {
      const { items, next }: Page = await this.backend.page(pk, from, pageSize);
      for (const item of items) yield checked<T>(item);
      from = next;
    }
  }
}

function defined(attributes: object): Record<string, Value> {
  return Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== undefined));
}

function checked<T>(item: Item): Stored<T> {
  if (item.sk === BARRIER) throw new Barred();
  if (isReadable(item.format)) return item as unknown as Stored<T>;
  throw new Problem(
    'internal',
    `The table holds an item in format ${item.format}, and this Herdwick reads formats up to ${FORMAT}. ` +
      'Upgrade Herdwick, or check that HERDWICK_TABLE names a table of its own.',
  );
}
