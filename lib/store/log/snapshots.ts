// Snapshots: an app's whole state in chunks, so that a load need not read the log from its start.
import { type Clock, pause } from '../../base/clock.ts';
import { Builder, type Change, sortable, State } from '../../state/index.ts';
import type { Key } from '../item.ts';
import { CHUNK_BYTES, CHUNK_CHARS } from '../limits.ts';
import type { SizedKey, Table } from '../table.ts';
import { applyStored } from '../upgrades.ts';
import { pack, unpack, writeUnits } from './codec.ts';
import type { Confirmed } from './confirmed.ts';
import { type Head, moveHead } from './head.ts';
import { requireInLog } from './lineage.ts';

interface Chunk extends Key {
  data: Uint8Array;
}

const partitionOf = (app: string): string => `snapshot#${app}`;

/** The random id keeps two writers of one version from mixing their chunks. */
function keyOf(app: string, version: number, id: string, index: number): Key {
  return { pk: partitionOf(app), sk: `${sortable(version)}#${id}#${index}` };
}

/**
 * Stores a snapshot of the state. The head moves only after the last chunk, or a reader would find
 * half of one.
 */
export async function writeSnapshot(
  table: Table,
  clock: Clock,
  app: string,
  confirmed: Confirmed,
): Promise<void> {
  const { state, spent } = confirmed;
  const { version } = state;
  const commit = confirmed.ids.at(-1) ?? '';
  const snapshot = clock.id();
  let [chunks, units, owedMs] = [0, 0, 0];
  for (const data of chunksOf(state)) {
    // A partition takes one write unit a millisecond.
    if (owedMs) await pause(clock, owedMs);
    await table.put<Chunk>({ ...keyOf(app, version, snapshot, chunks++), data });
    owedMs = writeUnits(data);
    units += owedMs;
  }
  // A head that names a lost state would hide the commits that have taken its place.
  await requireInLog(table, app, confirmed);
  await moveHead(table, app, { version, commit, snapshot, chunks, units, spent });
}

/**
 * Returns the head's snapshot, or nothing if a chunk has gone, which means that there is a newer
 * one.
 */
export async function readSnapshot(
  table: Table,
  app: string,
  head: Head,
): Promise<Builder | undefined> {
  const builder = new Builder(State.EMPTY, head.version);
  for (let index = 0; index < head.chunks; index++) {
    const chunk = await table.get<Chunk>(keyOf(app, head.version, head.snapshot, index));
    if (!chunk) return undefined;
    const nextFormat = index + 1 < head.chunks ? chunk.format : undefined;
    applyStored(builder, unpack<Change[]>(chunk.data), chunk.format, nextFormat);
  }
  return builder;
}

/**
 * Deletes the chunks below the head's version. Any others may belong to a snapshot that is still
 * being written.
 */
export async function deleteOlderSnapshots(table: Table, app: string, head: Head): Promise<void> {
  const older: SizedKey[] = [];
  for await (const { pk, sk, data } of table.query<Chunk>(partitionOf(app))) {
    if (sk >= sortable(head.version)) break;
    older.push({ pk, sk, units: writeUnits(data) });
  }
  await table.deleteMany(older);
}

/** Each chunk unpacks by itself, so neither side ever holds the whole state as text. */
function* chunksOf(state: State): Generator<Uint8Array> {
  let changes: string[] = [];
  let chars = 0;
  for (const change of state.dump()) {
    const json = JSON.stringify(change);
    changes.push(json);
    if ((chars += json.length) < CHUNK_CHARS) continue;
    yield* packed(changes);
    [changes, chars] = [[], 0];
  }
  if (changes.length > 0) yield* packed(changes);
}

function* packed(changes: string[]): Generator<Uint8Array> {
  const data = pack(`[${changes.join()}]`);
  if (data.length <= CHUNK_BYTES || changes.length === 1) return yield data;
  const half = changes.length >> 1;
  yield* packed(changes.slice(0, half));
  yield* packed(changes.slice(half));
}
