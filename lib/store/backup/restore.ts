// Fills an empty table. Functions may be running on it, if only for their schedule, and must never
// take half an app for the whole. So barriers go in before the first item and out after the last.
// They cost the functions nothing: a query that meets one fails as in an outage.
import type { Clock } from '../../base/clock.ts';
import { Problem } from '../../protocol/problem.ts';
import { Builder } from '../../state/index.ts';
import { NO_ITEM } from '../conditions.ts';
import type { Item, Key } from '../item.ts';
import { catchUp } from '../log/commits.ts';
import { writeSnapshot } from '../log/snapshots.ts';
import { BARRIER, type Table } from '../table.ts';
import { partitions } from '../wake-ups/markers.ts';
import { appOf, RESTORE_KEY, type WholeTable } from './whole-table.ts';

const PUTS_AT_ONCE = 16;

/** A backup that has been read to its end, and found whole. */
export interface Backup {
  checksum: string;
  partitions: Iterable<string>;
  items(): AsyncIterable<Item>;
}

interface Progress extends Key {
  checksum: string;
  /** 1 once any try has said so, lest a repeat forget it. Items hold no booleans. */
  older?: number;
  /** When the last item was in. From then on functions may write, so none is put again. */
  copiedAt?: number;
}

/**
 * Writes a backup into the table. It may stop at any point, and be repeated with the same backup.
 * `older` says that the store was used after the backup was taken.
 */
export async function restoreInto(
  table: WholeTable,
  clock: Clock,
  backup: Backup,
  { older }: { older?: boolean } = {},
): Promise<void> {
  const list = partitions.app().map(barrierIn);
  // Every load of an app reads its log to the end.
  const logsAndRest = [...backup.partitions].map((pk) => (appOf(pk) ? `log#${appOf(pk)}` : pk));
  const barriers = [...new Set(logsAndRest)].filter((pk) => pk !== list[0]?.pk).map(barrierIn);

  const progress = (await unfinished(table)) ?? (await begin(table, backup, list));
  if (progress.checksum !== backup.checksum) {
    throw new Problem(
      'wrong-state',
      'The store holds an unfinished restore of another backup. Repeat that one, or use a new store.',
    );
  }
  if (older) await noteOlder(table, progress);
  if (progress.copiedAt === undefined) {
    await putAll(table, barriers);
    await putAll(table, backup.items());
    if (progress.older) await leap(table, clock, new Set(logsAndRest));
    await table.put<Progress>({ ...progress, copiedAt: clock.now() });
  }
  await table.deleteMany(barriers);
  // The list is barred first and opened last, so a store that lists its apps is whole.
  await table.deleteMany(list);
  await table.delete(RESTORE_KEY);
}

async function noteOlder(table: Table, progress: Progress): Promise<void> {
  if (progress.older) return;
  if (progress.copiedAt !== undefined) {
    throw new Problem(
      'wrong-state',
      'This restore has gone too far without --older. Finish it without, or use a new store.',
    );
  }
  progress.older = 1;
  await table.put(progress);
}

/**
 * Rule 5, across a restore. Ids and cursors are made of versions, and a driver would take a new
 * request for one that it has granted already. The log goes on from a snapshot far ahead.
 */
async function leap(table: Table, clock: Clock, pks: Iterable<string>): Promise<void> {
  // An app gets under one version a millisecond, so the time is above all that have been issued,
  // also after an earlier leap. A fixed step would land a second restore on the first one's versions.
  const beyond = (issued: number): number => Math.max(issued + 1, clock.now());
  for (const app of [...pks].flatMap((pk) => appOf(pk) ?? [])) {
    const confirmed = await catchUp(table, clock, app);
    const { state } = confirmed;
    const ahead = new Builder(state, state.version).build(beyond(state.version));
    await writeSnapshot(table, clock, app, { ...confirmed, state: ahead, ids: [] });
  }
  for await (const item of table.query<Key & { epoch: number }>('epoch')) {
    await table.put({ ...item, epoch: beyond(item.epoch) });
  }
}

const barrierIn = (pk: string): Key => ({ pk, sk: BARRIER });

/** Refuses a store that holds anything else. */
async function unfinished(table: WholeTable): Promise<Progress | undefined> {
  for await (const { pk, sk } of table.keys()) {
    // A new deployment's schedule notes its first tick within a minute.
    if (pk === 'liveness' || sk === BARRIER) continue;
    const progress = pk && sk && (await table.get<Progress>(RESTORE_KEY));
    if (progress) return progress;
    throw new Problem(
      'wrong-state',
      'The store is not empty, and a restore never overwrites. Use a new table, database or data folder.',
    );
  }
  return undefined;
}

async function begin(table: Table, { checksum }: Backup, list: Key[]): Promise<Progress> {
  const progress = { ...RESTORE_KEY, checksum };
  await putAll(table, list);
  const { written } = await table.put(progress, NO_ITEM);
  return (!written && (await table.get<Progress>(RESTORE_KEY))) || progress;
}

async function putAll(table: Table, items: Iterable<Key> | AsyncIterable<Key>): Promise<void> {
  const group: Key[] = [];
  const flush = async (): Promise<void> => {
    // None is left on its way, to land in the middle of the next try.
    const results = await Promise.allSettled(group.splice(0).map((item) => table.put(item)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  };
  for await (const item of items) if (group.push(item) === PUTS_AT_ONCE) await flush();
  await flush();
}
