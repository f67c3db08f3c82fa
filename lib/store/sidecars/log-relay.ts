// A request for output and its answer may meet different function instances, so both pass through
// the table, outside the commits, and are deleted once read.
import type { LogAnswer, LogChunk, LogRequest } from '../../protocol/logs.ts';
import { Problem } from '../../protocol/problem.ts';
import { sortable } from '../../state/index.ts';
import type { Key } from '../item.ts';
import { pack, unpack } from '../log/codec.ts';
import type { Store } from '../store.ts';
import type { Table } from '../table.ts';
import { pressDoorbell } from '../wake-ups/doorbell.ts';
import { partitions } from '../wake-ups/markers.ts';

/**
 * The time for the sidecar's next poll and its answer, beyond the wait that the reader asked for.
 */
const ANSWER_WITHIN_MS = 4_000;
const ANSWER_RECHECK_MS = 250;

/** Longer than any reader waits. */
const STALE_AFTER_MS = 60_000;

const REQUEST_PREFIX = '~log#';
const ANSWERS = 'log-answers';

/** The id is the sidecar's word, and may be empty, which a key may not. */
const answerKey = (id: string): Key => ({ pk: ANSWERS, sk: `answer#${id}` });

interface Parcel extends Key {
  at: number;
  data: Uint8Array;
}

/**
 * Asks a cluster's sidecar for output, and returns its answer. It throws `no-answer` if none comes
 * in time.
 */
export async function relayLogs(
  store: Store,
  cluster: string,
  wanted: Omit<LogRequest, 'id'>,
  signal?: AbortSignal,
): Promise<LogChunk[]> {
  const { table, clock, notifier, options } = store;
  const at = clock.now();
  const id = `${sortable(at)}-${clock.id()}@${cluster}`;
  // It lies among the cluster's wake-ups, so an idle poll makes no extra read for it.
  const key = { pk: partitions.commands(cluster)[0] ?? '', sk: REQUEST_PREFIX + id };
  await table.put<Parcel>({ ...key, at, data: pack(JSON.stringify({ ...wanted, id })) });
  await pressDoorbell(store);
  notifier.notify(`cluster ${cluster}`);

  const recheckMs = options.exclusive ? store.recheckMs : ANSWER_RECHECK_MS;
  const waiting = { waitMs: wanted.waitMs + ANSWER_WITHIN_MS, recheckMs, signal };
  const { answer } = await notifier.watch([`logs ${id}`], waiting, async () => {
    const answer = await table.get<Parcel>(answerKey(id));
    return { found: answer !== undefined, answer };
  });
  // What this leaves is deleted once it is stale.
  await table.delete(answer ?? key).catch(options.report);
  if (answer) return unpack<LogChunk[]>(answer.data);
  throw new Problem(
    'no-answer',
    `No sidecar of cluster ${cluster} answered the request for logs. Check that one is running.`,
  );
}

/** Returns the cluster whose sidecar was handed the request with this id. */
export function clusterAsked(id: string): string {
  return id.slice(id.lastIndexOf('@') + 1);
}

/** Says whether an item among a cluster's wake-ups is a request for logs. */
export function isLogRequest({ sk }: Key): boolean {
  return sk.startsWith(REQUEST_PREFIX);
}

/** Says whether the item is a request for logs, or an answer. */
export function isParcel(key: Key): boolean {
  return key.pk === ANSWERS || isLogRequest(key);
}

/** Deletes the requests among the items, and returns those whose reader may still be waiting. */
export async function takeLogRequests(store: Store, items: Key[]): Promise<LogRequest[]> {
  const parcels = items.filter(isLogRequest) as Parcel[];
  try {
    await store.table.deleteMany(parcels);
  } catch (error) {
    // The poll's commands matter more. Handed out undeleted, a request would end every later poll.
    store.options.report(error);
    return [];
  }
  const fresh = parcels.filter(({ at }) => at + STALE_AFTER_MS > store.clock.now());
  return fresh.map(({ data }) => unpack<LogRequest>(data));
}

/** Stores a sidecar's answer where its reader looks for it. */
export async function answerLogs(store: Store, { id, chunks }: LogAnswer): Promise<void> {
  const { table, clock, notifier, cache, options } = store;
  const at = clock.now();
  await table.put<Parcel>({ ...answerKey(id), at, data: pack(JSON.stringify(chunks)) });
  notifier.notify(`logs ${id}`);
  if (cache.claim(ANSWERS, at, STALE_AFTER_MS)) await deleteUnread(table, at).catch(options.report);
}

/** Answers whose reader had gone. */
async function deleteUnread(table: Table, now: number): Promise<void> {
  const stale: Key[] = [];
  for await (const parcel of table.query<Parcel>(ANSWERS)) {
    if (parcel.at + STALE_AFTER_MS < now) stale.push({ pk: parcel.pk, sk: parcel.sk });
  }
  await table.deleteMany(stale);
}
