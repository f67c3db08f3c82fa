// A sidecar's beats: a count, kept with its epoch, by which it finds out that the store has gone back
// even while its runs are idle. lib/sidecar/beat.ts has the reasoning.
import pLimit from 'p-limit';
import type { BeatCall, BeatReply, LostRun } from '../../protocol/rm.ts';
import { absentOr, allOf, anyOf, where } from '../conditions.ts';
import { LOADS_AT_ONCE } from '../limits.ts';
import { descendsFrom, WentBack } from '../log/lineage.ts';
import type { Store } from '../store.ts';
import { Outage } from '../table.ts';
import { confirmEpoch, type EpochItem, epochItems, epochKey } from './epochs.ts';

/** Whether the store lacks an epoch that it issued, or a beat that it acknowledged under it. */
export function lacksBeat(item: EpochItem | undefined, epoch: number, beat: number): boolean {
  return !item || item.epoch < epoch || (item.beat ?? 0) < beat;
}

/**
 * Stores a sidecar's beat. If the count of epochs has gone back, this puts it forward, or the next
 * sidecar would fence nobody.
 */
export async function storeBeat(store: Store, call: BeatCall, secretId = ''): Promise<BeatReply> {
  const { cluster, epoch, beat, lost, commits, driver = '', caller = '' } = call;
  const lacking = lacksBeat(await confirmEpoch(store, call), epoch, beat - 1);
  const set = { epoch, beat, lost: JSON.stringify(lost), secretId, driver, caller };
  const own = allOf(where('epoch', '=', epoch), absentOr('caller', '=', caller));
  const next = anyOf(absentOr('epoch', '<', epoch), allOf(own, absentOr('beat', '<=', beat)));
  await store.table.update(epochKey(cluster), { set }, next);

  // The commits are checked after the write, so that whatever loses them later loses the beat too.
  const limit = pLimit(LOADS_AT_ONCE);
  const held = await Promise.all(commits.map((each) => limit(holds, store, each)));
  if (!lacking && held.every(Boolean)) return {};
  store.wentBack(new WentBack(`it no longer has what the sidecar of cluster ${cluster} stored`));
  return { wentBack: true };
}

async function holds(store: Store, { app, commit }: BeatCall['commits'][number]): Promise<boolean> {
  try {
    return await descendsFrom(store.table, app, await store.latest(app), commit);
  } catch (error) {
    if (error instanceof Outage) throw error;
    // One app whose items are damaged must not stop the beats of all.
    store.options.report(error);
    return true;
  }
}

/**
 * Returns the runs that each cluster's sidecar last said had live containers and were unknown here.
 */
export async function readLostRuns(store: Store): Promise<(LostRun & { cluster: string })[]> {
  const all = [];
  for await (const [cluster, { lost = '[]' }] of epochItems(store)) {
    all.push(...(JSON.parse(lost) as LostRun[]).map((run) => ({ ...run, cluster })));
  }
  return all;
}
