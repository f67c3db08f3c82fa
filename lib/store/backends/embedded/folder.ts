// The `store` folder of a data folder. Herdwick 0.1.0 had dynalite's LevelDB right in it, and the
// items are now in a LevelDB in `store/items`. This file makes that one, empty or from the older.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import type { Item } from '../../item.ts';
import { Database } from './database.ts';
import { renameDurably, replaceFile, syncFolder, syncFoldersAbove } from './durable.ts';
import { encode, keyOf } from './encoding.ts';

/**
 * What `store/CURRENT` holds once the items have moved. LevelDB takes it for the name of a missing
 * file, so 0.1.0 fails at its start, where it would otherwise begin with an empty store.
 */
const SEAL = 'format 2: only a Herdwick later than 0.1.0 can use this store\n';

const LEVELDB_DATA = /^\d+\.(log|ldb|sst)$/;
const LEFT_BY_RELEASE = /^(\d+\.(log|ldb|sst|dbtmp)|MANIFEST-\d+|LOCK|LOG(\.old)?|reader\.json)$/;

/** dynalite's keys of the items in the table `herdwick`. */
const OLDER_ITEMS = { gt: 'item-herdwick~', lt: 'item-herdwick\x7f' };
const COPY_BYTES = 1024 * 1024;

type OlderItem = Record<string, { S?: string; N?: string; B?: string }>;

/**
 * Gives the path of the items' LevelDB. The caller holds the data folder's lock.
 *
 * It may be killed at any point. Writing the seal is the one step that counts: until then the older
 * store is whole and a draft is thrown away, and from then on the draft is whole and is the store.
 */
export async function prepareFolder(folder: string, log?: (text: string) => void): Promise<string> {
  const current = join(folder, 'CURRENT');
  const [items, draft] = [join(folder, 'items'), join(folder, 'items.new')];
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // A process that was killed may have left any of its steps unsynced.
  syncFoldersAbove(items);

  const held = existsSync(current) ? readFileSync(current, 'utf8') : undefined;
  const isOlder = held?.startsWith('MANIFEST-') ?? false;
  if (held !== SEAL) {
    refuseStrange(folder, held, isOlder);
    if (!existsSync(items)) await writeDraft(draft, isOlder ? folder : undefined);
    replaceFile(current, SEAL);
    if (isOlder) log?.(`Took over the store in ${folder}. Herdwick 0.1.0 can no longer open it.`);
  }
  if (!existsSync(items)) {
    if (!existsSync(draft)) throw new Error(`${items} is missing. Restore a backup`);
    renameDurably(draft, items);
  }
  for (const name of readdirSync(folder)) {
    if (LEFT_BY_RELEASE.test(name)) rmSync(join(folder, name));
  }
  return items;
}

/** No crash leaves any of these, and going on would lose what may be the only copy of a store. */
function refuseStrange(folder: string, current: string | undefined, isOlder: boolean): void {
  const names = readdirSync(folder);
  if (isOlder && names.includes('items'))
    throw new Error('it holds both a store of Herdwick 0.1.0 and `items`. Move one of them away');
  if (!isOlder && current !== undefined)
    throw new Error('CURRENT is damaged, or was written by a later Herdwick');
  if (!isOlder && names.some((name) => LEVELDB_DATA.test(name)))
    throw new Error('it holds a store of Herdwick 0.1.0 whose CURRENT is missing');
}

/** Even an empty one is made aside, as LevelDB can leave a new database unreadable in a power cut. */
async function writeDraft(draft: string, older?: string): Promise<void> {
  const discard = (): void => rmSync(draft, { recursive: true, force: true });
  discard();
  try {
    const database = await Database.open(draft, { createIfMissing: true });
    try {
      if (older) await copyOlder(older, database);
    } finally {
      await database.close();
    }
    syncFolder(join(draft, '..'));
  } catch (error) {
    // If the disk is full, this is what filled it.
    discard();
    throw error;
  }
}

/** Each item keeps its own format, and upgrades.ts deals with that as it is read. */
async function copyOlder(path: string, to: Database): Promise<void> {
  const options = { valueEncoding: 'json', createIfMissing: false };
  const older = new ClassicLevel<string, OlderItem>(path, options);
  await older.open();
  try {
    // The older store has been recovered into new files, whose names LevelDB does not sync.
    syncFolder(path);
    const iterator = older.values({ ...OLDER_ITEMS, highWaterMarkBytes: COPY_BYTES });
    for (let some; (some = await iterator.nextv(1000)).length > 0;) {
      await to.write(new Map(some.map(fromOlder).map((item) => [keyOf(item), encode(item)])));
    }
  } finally {
    await older.close();
  }
}

function fromOlder(attributes: OlderItem): Item {
  const entries = Object.entries(attributes).map(([name, { S, N, B }]) => [
    name,
    S ?? (B === undefined ? Number(N) : Buffer.from(B, 'base64')),
  ]);
  return Object.fromEntries(entries);
}
