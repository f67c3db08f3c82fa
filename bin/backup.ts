// The `backup` and `restore` commands. They bypass the API and open the store, which they choose as
// `serve` does.
import { existsSync } from 'node:fs';
import { systemClock } from '../lib/base/clock.ts';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { printJson, tell } from '../lib/cli/output.ts';
import { plural } from '../lib/cli/render/text.ts';
import { backUp } from '../lib/store/backup/backup.ts';
import { restoreInto } from '../lib/store/backup/restore.ts';
import { type WholeBackend, WholeTable } from '../lib/store/backup/whole-table.ts';
import type { Item } from '../lib/store/item.ts';
import { WHOLE_TABLE_TIMEOUT_MS } from '../lib/store/limits.ts';
import { partitions } from '../lib/store/wake-ups/markers.ts';
import { checkBackup, writeBackup } from './backup-file.ts';
import { Closers, onInterrupt } from './closers.ts';
import { dataFolder, lock, tryLock } from './data-folder.ts';
import { openEmbeddedStore, storeFolder } from './stores/embedded.ts';
import { readerOf } from './stores/embedded-reader.ts';
import { sharedStore } from './stores/shared.ts';

interface Flags {
  data?: string;
  json?: boolean;
}

/** Copies every item of the store to a file. A server may be running meanwhile. */
export function backup(file: string, flags: Flags): Promise<void> {
  return Closers.around(async (closers) => {
    const { table, label } = await open(closers, flags, forReading);
    const interrupt = new AbortController();
    onInterrupt(closers, () => interrupt.abort(new CliError('Interrupted. Nothing was written.')));
    const tally = new Tally();
    async function* items(): AsyncGenerator<Item> {
      for await (const item of backUp(table, systemClock)) yield tally.add(item);
      // An empty store most likely means a wrong name or region, and its backup must not replace a
      // good one.
      if (tally.items === 0) throw new CliError(`There is nothing in ${label}.`, EXIT.notFound);
    }
    await writeBackup(file, items(), interrupt.signal);
    if (flags.json) printJson({ file, ...tally });
    tell(`Backed up ${tally} from ${label} to ${file}.`);
  });
}

/** Fills an empty store from a file. The whole file is checked before the store is opened. */
export function restore(file: string, flags: Flags & { older?: boolean }): Promise<void> {
  return Closers.around(async (closers) => {
    const tally = new Tally();
    const checked = await checkBackup(file, (item) => tally.add(item));
    const { table, label } = await open(closers, flags, forWriting);
    await restoreInto(table, systemClock, checked, flags);
    if (flags.json) printJson({ file, ...tally });
    tell(`Restored ${tally} from ${file} to ${label}.`);
    tell('Its functions and sidecars need the HERDWICK_WEBHOOK_SECRET that they had before.');
  });
}

/** Counts the items and apps that are copied, for the closing message. */
class Tally {
  apps = 0;
  items = 0;

  add(item: Item): Item {
    this.items += 1;
    if (partitions.app().includes(item.pk)) this.apps += 1;
    return item;
  }

  toString(): string {
    return `${plural(this.apps, 'app')} in ${plural(this.items, 'item')}`;
  }
}

/** Opens the store that the environment names, or else the embedded one by way of `embedded`. */
async function open(
  closers: Closers,
  { data }: Flags,
  embedded: (closers: Closers, dir: string) => Promise<WholeBackend>,
): Promise<{ table: WholeTable; label: string }> {
  const shared = await sharedStore();
  const dir = dataFolder(data, 'serve');
  const backend = shared ? await shared.openWhole(closers) : await embedded(closers, dir);
  const table = new WholeTable(backend);
  return { table, label: shared?.label ?? `the store in ${dir}` };
}

async function forWriting(closers: Closers, dir: string): Promise<WholeBackend> {
  closers.add(await lock(dir, 'server'));
  return openLocked(closers, dir);
}

/** Opens the embedded store, or reads it through the server that has it open. */
async function forReading(closers: Closers, dir: string): Promise<WholeBackend> {
  if (!existsSync(storeFolder(dir))) {
    const advice = 'Give --data, or set HERDWICK_TABLE or HERDWICK_STORE';
    throw new CliError(`There is no store in ${dir}. ${advice}.`, EXIT.notFound);
  }
  const unlock = await tryLock(dir, 'server');
  if (unlock) {
    closers.add(unlock);
    return openLocked(closers, dir);
  }
  const reader = readerOf(storeFolder(dir));
  if (reader) return reader;
  throw new CliError(
    `A herdwick process has ${dir}, but does not serve the store in it. If it uses a table, set HERDWICK_TABLE or HERDWICK_STORE. If it is Herdwick 0.1.0, use that version's backup.`,
    EXIT.refused,
  );
}

async function openLocked(closers: Closers, dir: string): Promise<WholeBackend> {
  const backend = await openEmbeddedStore(dir, { timeoutMs: WHOLE_TABLE_TIMEOUT_MS, log: tell });
  closers.add(() => backend.close());
  return backend;
}
