// The ranks and groups that workers hold in ZooKeeper. Once a run is final none is shown as live,
// as its processes have ended whether or not the sidecar got to say so.
import type { Status } from '../../protocol/api.ts';
import type { Rank } from '../../protocol/registry.ts';
import { ranks } from '../model/indexes.ts';
import type { State } from '../model/state.ts';
import type { Filter, Keyed } from './lists.ts';

/** Returns the counts of ranks and groups, for status. */
export function registryOf(state: State): Pick<Status, 'ranks' | 'groups'> {
  const over = state.app.endedAt !== undefined;
  const groups = [...state.rows('workerGroups')].map(
    ([name, counts]) => [name, over ? { ...counts, live: 0 } : counts] as const,
  );
  return {
    ranks: { registered: state.size('ranks'), live: over ? 0 : state.count(ranks.live()) },
    groups: Object.fromEntries(groups),
  };
}

/** Lists the ranks in order. */
export function* listRanks(state: State, { after }: Filter): Keyed<Rank> {
  const over = state.app.endedAt !== undefined;
  const from = after === undefined ? undefined : Number(after);
  for (const rank of state.members(ranks.all(), { after: from })) {
    yield [String(rank.rank), over ? { ...rank, live: false } : rank];
  }
}
