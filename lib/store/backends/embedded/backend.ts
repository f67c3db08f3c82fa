// The embedded store: the back end of a server that keeps its items in its own data folder.
import { closeSync, fstatSync, openSync, statSync } from 'node:fs';
import type { WholeBackend } from '../../backup/whole-table.ts';
import { type Condition, holds, type Update, updated } from '../../conditions.ts';
import type { Item, Key } from '../../item.ts';
import { CALL_TIMEOUT_MS } from '../../limits.ts';
import { Outage, type Page, type Written } from '../../table.ts';
import { inTime } from '../deadline.ts';
import { type Batch, bytesToOpen, Database, type Range, Replaced } from './database.ts';
import { describeFault, MIN_FREE_BYTES, proveRoom, requireFreeSpace } from './disk.ts';
import { decode, encode, keyOf, rangeOf } from './encoding.ts';

/** A try writes a megabyte or so, and writes may come by the thousand. */
const REOPEN_EVERY_MS = 250;

/** The settings of the embedded back end. */
export interface EmbeddedOptions {
  /** The time that a write may take. */
  timeoutMs?: number;
  /** Told when writes begin to fail, and when they work again. */
  log?(message: string): void;
}

interface Write {
  /** Adds its changes to the batch, and gives the call that tells its caller how it went. */
  decide(batch: Batch): () => void;
  fail(error: unknown): void;
}

/**
 * Keeps items in a LevelDB that only this process has open. Writes that arrive while one batch is
 * being synced go together in the next, and none is answered before its batch is on disk. That goes
 * for refusals too, as one may rest on an earlier write of the same batch.
 */
export class EmbeddedBackend implements WholeBackend {
  /** The open LevelDB. There is none while it is being reopened, or if that has failed. */
  #database?: Database;
  /** Why the database must be reopened before it takes another write. It can still be read. */
  #broken?: unknown;
  #reopening?: Promise<void>;
  #triedAt = -Infinity;
  #failing = false;
  #closed = false;
  readonly #waiting = new Set<Write>();
  #writing?: Promise<void>;

  /** It is held open, so that no other folder can get its inode. */
  readonly #folder: { descriptor: number; inode: number };

  private constructor(
    private readonly path: string,
    database: Database,
    private readonly options: EmbeddedOptions,
  ) {
    const descriptor = openSync(path, 'r');
    this.#folder = { descriptor, inode: fstatSync(descriptor).ino };
    this.#database = database;
  }

  static async open(path: string, options: EmbeddedOptions = {}): Promise<EmbeddedBackend> {
    return new EmbeddedBackend(path, await Database.open(path), options);
  }

  get(key: Key): Promise<Item | undefined> {
    return this.#read((database) => itemOf(database.get(keyOf(key))));
  }

  async page(pk: string, after: string, limit?: number): Promise<Page> {
    const { items, last } = await this.#items(rangeOf(pk, after), limit);
    return { items, next: last?.sk };
  }

  keys(): AsyncGenerator<Key> {
    return allKeys((after) => this.keysAfter(after));
  }

  /** The next few keys of the whole store, or none at its end. */
  async keysAfter(after?: Key): Promise<Key[]> {
    const { items } = await this.#items(after ? { gt: keyOf(after) } : {});
    return items.map(({ pk, sk }) => ({ pk, sk }));
  }

  put(item: Item, when?: Condition): Promise<Written> {
    return this.#write((batch) => this.#set(batch, item, item, when));
  }

  update(key: Key, update: Update, when?: Condition): Promise<Item | undefined> {
    return this.#write((batch) => {
      const item = updated(key, this.#latest(batch, key), update);
      return this.#set(batch, key, item, when).written ? item : undefined;
    });
  }

  delete(key: Key, when?: Condition): Promise<Written> {
    return this.#write((batch) => this.#set(batch, key, undefined, when));
  }

  deleteMany(keys: Key[]): Promise<void> {
    return this.#write((batch) => keys.forEach((key) => batch.set(keyOf(key), undefined)));
  }

  /** It takes a turn among the writes and changes nothing, so it also mends what can be mended. */
  checkWritable(): Promise<void> {
    return this.#write(() => undefined);
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await this.#writing;
    await this.#database?.close();
    closeSync(this.#folder.descriptor);
  }

  #set(batch: Batch, key: Key, item: Item | undefined, when?: Condition): Written {
    const written = !when || holds(when, this.#latest(batch, key));
    if (written) batch.set(keyOf(key), item && encode(item));
    return { written, sends: 1 };
  }

  #latest(batch: Batch, item: Key): Item | undefined {
    const key = keyOf(item);
    return itemOf(batch.has(key) ? batch.get(key) : this.#database?.get(key));
  }

  /** `last` is given if the range may go on after it. */
  #items(range: Range, limit?: number): Promise<{ items: Item[]; last?: Item }> {
    return this.#read(async (database) => {
      const { values, more } = await database.read(range, limit);
      const items = values.map(decode);
      return { items, last: more ? items.at(-1) : undefined };
    });
  }

  async #read<T>(read: (database: Database) => T | Promise<T>): Promise<T> {
    if (!this.#database && !this.#reopening) await this.checkWritable();
    if (this.#reopening) await inTime(this.#reopening, this.#timeoutMs);
    try {
      if (!this.#database) throw this.#broken;
      return await read(this.#database);
    } catch (error) {
      throw this.#outage(error);
    }
  }

  #write<T>(change: (batch: Batch) => T): Promise<T> {
    if (this.#closed) return Promise.reject(new Outage('it has been closed'));
    let write: Write;
    const answer = new Promise<T>((resolve, fail) => {
      write = { decide: (batch) => resolve.bind(undefined, change(batch)), fail };
      this.#waiting.add(write);
    });
    // Not at once, so that the writes of one step go in one batch.
    this.#writing ??= Promise.resolve().then(() => this.#writeAll());
    return inTime(answer, this.#timeoutMs, () => this.#waiting.delete(write));
  }

  async #writeAll(): Promise<void> {
    while (this.#waiting.size > 0) {
      const writes = [...this.#waiting];
      this.#waiting.clear();
      try {
        for (const answer of await this.#writeBatch(writes)) answer();
      } catch (error) {
        const outage = this.#outage(error);
        for (const { fail } of writes) fail(outage);
        if (!this.#failing) this.options.log?.(`The store takes no writes: ${outage.what}.`);
        this.#failing = true;
      }
    }
    this.#writing = undefined;
  }

  async #writeBatch(writes: Write[]): Promise<(() => void)[]> {
    // What has taken their place may be older, and the functions' caches would take it for this store.
    if (this.#broken instanceof Replaced) throw this.#broken;
    if (statSync(this.path).ino !== this.#folder.inode) throw new Replaced();
    requireFreeSpace(this.path);
    const database = (!this.#broken && this.#database) || (await this.#reopen());
    const batch: Batch = new Map();
    const answers = writes.map((write) => {
      try {
        return write.decide(batch);
      } catch (error) {
        // One damaged item holds up no other.
        return () => write.fail(this.#outage(error));
      }
    });
    if (batch.size === 0) return answers;
    await database.write(batch).catch((error: unknown) => {
      throw (this.#broken = error);
    });
    if (this.#failing) this.options.log?.('The store takes writes again.');
    this.#failing = false;
    return answers;
  }

  /**
   * LevelDB keeps a failed sync or compaction as its answer to every later write, and only a new
   * opening clears that. A write that failed may be found whole by it, and so land late.
   */
  async #reopen(): Promise<Database> {
    if (performance.now() < this.#triedAt + REOPEN_EVERY_MS) throw this.#broken;
    try {
      // An opening that failed would leave nothing to read from, so the room is proved first.
      await proveRoom(this.path, bytesToOpen(this.path) + MIN_FREE_BYTES);
      const closing = this.#database?.close();
      this.#database = undefined;
      const opening = Promise.resolve(closing).then(async () => {
        return (this.#database = await Database.open(this.path));
      });
      this.#reopening = opening.then(ignore, ignore);
      const database = await opening;
      this.#broken = undefined;
      return database;
    } catch (error) {
      throw (this.#broken = error);
    } finally {
      this.#reopening = undefined;
      this.#triedAt = performance.now();
    }
  }

  #outage(error: unknown): Outage {
    return new Outage(describeFault(this.path, error), error);
  }

  get #timeoutMs(): number {
    return this.options.timeoutMs ?? CALL_TIMEOUT_MS;
  }
}

/** Yields every key, given a function that reads the page after a key. */
export async function* allKeys(after: (last?: Key) => Promise<Key[]>): AsyncGenerator<Key> {
  for (let keys = await after(); keys.length > 0; keys = await after(keys.at(-1))) yield* keys;
}

const itemOf = (value?: Buffer): Item | undefined => value && decode(value);
const ignore = (): void => undefined;
