// What the sidecar has seen of ranks and groups in ZooKeeper. It is shown, and decides nothing.
import { MAX_GROUPS, MAX_RANKS, type Rank, type RegistryNews } from '../../protocol/registry.ts';
import type { Draft } from '../model/draft.ts';

/**
 * Clears the ranks and the workers' groups. `emptied` stays, or each new sidecar would have history
 * call the same groups empty again.
 */
export function forgetRegistry(draft: Draft): void {
  draft.clear('ranks', 'workerGroups');
}

/** Records a rank. Returns the reason, if the report is refused. */
export function onRank(draft: Draft, rank: Rank): string | void {
  const key = String(rank.rank);
  if (!draft.get('ranks', key) && draft.size('ranks') >= MAX_RANKS) {
    return `A run keeps track of at most ${MAX_RANKS} ranks.`;
  }
  draft.put('ranks', key, rank);
}

/**
 * Records a group's counts, and tells history when it has no live member. Returns the reason, if
 * the report is refused.
 */
export function onGroup(draft: Draft, news: RegistryNews['groups'][number]): string | void {
  const { group, live, finished, crashed } = news;
  if (!draft.get('workerGroups', group) && draft.size('workerGroups') >= MAX_GROUPS) {
    return `A run keeps track of at most ${MAX_GROUPS} groups.`;
  }
  draft.put('workerGroups', group, { live, finished, crashed });

  const gone = finished + crashed;
  if (live > 0 || gone <= (draft.get('emptied', group) ?? 0)) return;
  draft.put('emptied', group, gone);
  // Not "emptied": only its watchers know how many members are still to come.
  draft.note(
    'group',
    `Group ${group} has no live member: ${finished} finished, ${crashed} crashed.`,
  );
  // Only groups that a reset has dropped can take it past the limit.
  for (const [name] of draft.rows('emptied')) {
    if (draft.size('emptied') <= MAX_GROUPS) return;
    if (!draft.get('workerGroups', name)) draft.delete('emptied', name);
  }
}
