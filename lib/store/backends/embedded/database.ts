// One opening of a LevelDB, with what LevelDB leaves to its caller: syncing its folder, and showing
// readers only what has been synced.
import { readdirSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { ClassicLevel, type Snapshot } from 'classic-level';
import { syncFolder } from './durable.ts';

/** Changes that are written together: by key, the new value, or nothing for a deletion. */
export type Batch = Map<string, Buffer | undefined>;

/** The keys between two bounds, without the bounds themselves. */
export interface Range {
  gt?: string;
  lt?: string;
}

/** The size of one read of a range, which goes past it by one item at most. */
const PAGE_BYTES = 256 * 1024;
const PAGE_ITEMS = 1000;

const OPTIONS = {
  valueEncoding: 'buffer',
  // The log grows to about this, and a reopening needs as much room again. LevelDB's default is 4 MB.
  writeBufferSize: 1024 * 1024,
  // The functions cache apps' states, so few blocks are read twice.
  cacheSize: 1024 * 1024,
  // This is LevelDB's least. It maps each open table into memory, and would keep a thousand.
  maxOpenFiles: 74,
};

/** The error for a LevelDB whose files were replaced while it was open. */
export class Replaced extends Error {
  constructor() {
    super('they were replaced while they were open, so restart the server');
  }
}

/** An open LevelDB, whose readers see a write only once it would survive a power cut. */
export class Database {
  /** What readers see. A write is in LevelDB's own view before the name of a new log is synced. */
  #synced: Snapshot;
  #log: { path: string; size: number };

  private constructor(private readonly level: ClassicLevel<string, Buffer>) {
    this.#synced = level.snapshot();
    this.#log = newestLog(level.location);
  }

  static async open(path: string, { createIfMissing = false } = {}): Promise<Database> {
    const level = new ClassicLevel<string, Buffer>(path, { ...OPTIONS, createIfMissing });
    await level.open();
    try {
      // LevelDB has renamed a file to CURRENT, and does not sync that.
      syncFolder(path);
      return new Database(level);
    } catch (error) {
      await level.close();
      throw error;
    }
  }

  get(key: string): Buffer | undefined {
    return this.level.getSync(key, { snapshot: this.#synced });
  }

  /** The first values of the range, and whether it may have more. */
  async read(range: Range, limit = PAGE_ITEMS): Promise<{ values: Buffer[]; more: boolean }> {
    const options = { ...range, snapshot: this.#synced, highWaterMarkBytes: PAGE_BYTES };
    // An iterator that is left open holds its memory and its files for good.
    const iterator = this.level.values(options);
    const values = await iterator.nextv(limit).finally(() => iterator.close());
    const bytes = values.reduce((sum, { length }) => sum + length, 0);
    return { values, more: values.length === limit || bytes >= PAGE_BYTES };
  }

  /**
   * Writes all or nothing, and returns once it is synced. Call it one at a time, and never again
   * after it has failed: a record that follows half of another is dropped at the next opening.
   */
  async write(batch: Batch): Promise<void> {
    const operations = [...batch].map(([key, value]) =>
      value ? { type: 'put' as const, key, value } : { type: 'del' as const, key },
    );
    await this.level.batch(operations, { sync: true });
    await this.#syncNameOfLog();
    const earlier = this.#synced;
    this.#synced = this.level.snapshot();
    // It closes when the reads that use it have ended.
    void earlier.close();
  }

  close(): Promise<void> {
    return this.level.close();
  }

  /** LevelDB begins a new log when it likes, and syncs the folder only some writes later. */
  async #syncNameOfLog(): Promise<void> {
    const size = statSync(this.#log.path, { throwIfNoEntry: false })?.size ?? 0;
    if (size > this.#log.size) return void (this.#log.size = size);

    const { location } = this.level;
    const log = newestLog(location);
    // The write went to a file that is no longer there, and would be gone at the next start.
    if (log.path === this.#log.path) throw new Replaced();
    const folder = await open(location);
    await folder.sync().finally(() => folder.close());
    this.#log = log;
  }
}

function newestLog(folder: string): { path: string; size: number } {
  const logs = readdirSync(folder).filter((name) => name.endsWith('.log'));
  const [name] = logs.sort((a, b) => parseInt(b) - parseInt(a));
  if (!name) throw new Replaced();
  return { path: join(folder, name), size: statSync(join(folder, name)).size };
}

/**
 * Returns the free space that opening a LevelDB needs. An opening writes each log anew as a table,
 * and the manifest anew.
 */
export function bytesToOpen(path: string): number {
  return readdirSync(path)
    .filter((name) => /\.log$|^MANIFEST/.test(name))
    .reduce((sum, name) => sum + statSync(join(path, name)).size, 0);
}
