// Keeps an app's log short, by taking snapshots and deleting the commits that they cover.
import { type Clock, isAhead } from '../../base/clock.ts';
import { COMMIT_RETENTION_MS, type State } from '../../state/index.ts';
import { TRIM_PAGE, type UpkeepPolicy } from '../limits.ts';
import type { SizedKey, Table } from '../table.ts';
import { deleteLeftoverListings } from '../wake-ups/markers.ts';
import { writeUnits } from './codec.ts';
import { commitsAfter, versionOf } from './commits.ts';
import type { Confirmed } from './confirmed.ts';
import { type Head, raiseFloor, readHead } from './head.ts';
import { deleteOlderSnapshots, writeSnapshot } from './snapshots.ts';

/** The policy of a store that is given no other. */
export const DEFAULT_UPKEEP: UpkeepPolicy = {
  minTailUnits: 300,
  keptCommits: 1_000,
  retentionMs: COMMIT_RETENTION_MS,
};

/**
 * Says whether a snapshot is due. Waiting until the tail has cost twice what the last snapshot did
 * holds snapshots to half a unit for each unit committed, however large the app.
 */
export function needsUpkeep({ state, spent, head }: Confirmed, policy: UpkeepPolicy): boolean {
  if (state.version <= head.version) return false;
  const swept = !state.exists && !state.get('markers', 'timer');
  return swept || spent - head.spent > Math.max(2 * head.units, policy.minTailUnits);
}

/** Snapshots and trims. It may stop at any point, or run beside another, and nothing is lost. */
export async function upkeep(
  table: Table,
  clock: Clock,
  app: string,
  confirmed: Confirmed,
  policy: UpkeepPolicy,
): Promise<void> {
  await writeSnapshot(table, clock, app, confirmed);
  const head = await readHead(table, app);
  const { state } = confirmed;
  // The head has moved, so nothing is tried again before the next snapshot. One failure spares the rest.
  const failures: unknown[] = [];
  const note = (error: unknown): unknown => failures.push(error);
  await deleteOlderSnapshots(table, app, head).catch(note);
  await deleteLeftoverListings(table, app, state).catch(note);
  await trim(table, app, state, head, policy, clock.now()).catch(note);
  if (failures.length > 0) throw failures[0];
}

/**
 * Deletes the old commits that the snapshot covers. It goes on to the end, page by page: after a
 * destroyed app's sweep, no other trim will come.
 */
async function trim(
  table: Table,
  app: string,
  state: State,
  head: Head,
  { keptCommits, retentionMs }: UpkeepPolicy,
  now: number,
): Promise<void> {
  const highest = Math.min(head.version, state.version - (state.exists ? keptCommits : 0));
  const old: SizedKey[] = [];
  const deleteOld = async (): Promise<void> => {
    const last = old.at(-1);
    if (last) await raiseFloor(table, app, versionOf(last));
    await table.deleteMany(old.splice(0));
  };
  // From zero, not from the floor: that finds strays, and whatever a dead trim left.
  for await (const commit of commitsAfter(table, app, 0, TRIM_PAGE)) {
    const version = versionOf(commit);
    // One that is dated ahead would hold up the trim of all that follow, for the whole of the step.
    const young = commit.at > now - retentionMs && !isAhead(commit.at, now);
    if (version > head.floor && (version > highest || young)) break;
    const { pk, sk, data } = commit;
    if (old.push({ pk, sk, units: writeUnits(data) }) === TRIM_PAGE) await deleteOld();
  }
  await deleteOld();
}
