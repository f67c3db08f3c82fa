// Each cluster's count of epochs. An RM may also bring epochs that were not issued here, which an
// app takes like any other. So the count must be able to pass them, or one would fence all that follow.
import { isProblem, Problem } from '../../protocol/problem.ts';
import type { EventsCall, PollCall } from '../../protocol/rm.ts';
import { absentOr } from '../conditions.ts';
import type { Key } from '../item.ts';
import { MAX_OWN_EPOCH } from '../limits.ts';
import type { Store } from '../store.ts';

const EPOCHS = 'epoch';

/** A cluster's latest epoch, and what is known of the sidecar that took it. */
export interface EpochItem extends Key {
  epoch: number;
  /** What identifies the sidecar that took the epoch: its webhook secret, its driver in words, and its own id. */
  secretId?: string;
  driver?: string;
  caller?: string;
  /** That sidecar's last beat, and the lost runs that came with it, as JSON. */
  beat?: number;
  lost?: string;
}

/** Returns the key of a cluster's `EpochItem`. */
export const epochKey = (cluster: string): Key => ({ pk: EPOCHS, sk: `rm#${cluster}` });

/** Issues an epoch that is higher than any issued before for the cluster. */
export async function nextEpoch(
  store: Store,
  cluster: string,
  { secretId = '', driver = '', caller = '' }: Partial<EpochItem> = {},
): Promise<number> {
  const key = epochKey(cluster);
  const update = { add: { epoch: 1 }, set: { secretId, driver, caller, beat: 0, lost: '[]' } };
  const item = await store.table.update<{ epoch: number }>(key, update);
  if (item) {
    const { epochs } = store.cache;
    epochs.set(cluster, Math.max(item.epoch, epochs.get(cluster) ?? 0));
    store.notifier.notify(`cluster ${cluster}`);
    return item.epoch;
  }
  // Only an item of another format refuses it, and a read says so.
  await store.table.get(key);
  throw new Error('An update with no condition was refused.');
}

/** Each cluster that has had an epoch, with its item. */
export async function* epochItems(store: Store): AsyncGenerator<[cluster: string, EpochItem]> {
  for await (const item of store.table.query<EpochItem>(EPOCHS)) {
    yield [item.sk.slice(epochKey('').sk.length), item];
  }
}

/** Refuses an RM that has been replaced. If the RM gives an epoch, it costs a read, which it returns. */
export async function confirmEpoch(
  store: Store,
  { cluster, epoch, caller }: Pick<PollCall, 'cluster' | 'epoch' | 'caller'>,
): Promise<EpochItem | undefined> {
  if (epoch === undefined) return undefined;
  const item = await store.table.get<EpochItem>(epochKey(cluster));
  const issued = item?.epoch ?? 0;
  if (issued > epoch) {
    throw new Problem(
      'stale-epoch',
      `Epoch ${epoch} is stale: cluster ${cluster} is at ${issued}.`,
    );
  }
  if (issued === epoch && caller && item?.caller && item.caller !== caller) {
    throw new Problem('stale-epoch', `The store went back, and has issued epoch ${epoch} again.`);
  }
  return item;
}

/**
 * Makes a call that the app may refuse for its epoch, and keeps the cluster's count able to pass that
 * app's. The fencing itself is the core's `admit`. This reads nothing unless the epoch is stale or huge.
 */
export async function withEpoch<T>(
  store: Store,
  { app, run, epoch = 0 }: Pick<EventsCall, 'app' | 'run' | 'epoch'>,
  call: () => Promise<T>,
): Promise<T> {
  if (epoch > MAX_OWN_EPOCH) await requireIssued(store, app, run, epoch);
  try {
    return await call();
  } catch (error) {
    if (isProblem(error, 'stale-epoch')) await countPast(store, app);
    throw error;
  }
}

async function requireIssued(store: Store, app: string, run: string, epoch: number): Promise<void> {
  const record = (await store.read(app)).get('app', '');
  // Another run may be another cluster's, and its RM must be told that it is over.
  if (record?.run !== run || epoch <= (await latestEpoch(store, record.cluster))) return;
  const detail = `Epoch ${epoch} was never issued, and an RM's own may be at most ${MAX_OWN_EPOCH}.`;
  throw new Problem('bad-request', detail);
}

/**
 * Moves the count past the app's epoch, so that the successor of an RM which the app has just
 * refused gets one that it takes.
 */
async function countPast(store: Store, app: string): Promise<void> {
  const { cluster, epoch } = (await store.read(app)).get('app', '') ?? {};
  if (!cluster || !epoch || epoch <= (await latestEpoch(store, cluster))) return;
  await store.table.update(epochKey(cluster), { set: { epoch } }, absentOr('epoch', '<', epoch));
}

async function latestEpoch(store: Store, cluster: string): Promise<number> {
  return (await store.table.get<{ epoch: number }>(epochKey(cluster)))?.epoch ?? 0;
}
