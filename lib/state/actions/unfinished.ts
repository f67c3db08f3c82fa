// A run is final while its lost containers may still run. If it is replaced or destroyed before its
// RM has taken their releases, the RM must still learn that they are to be stopped.
import { isFinal } from '../../protocol/api.ts';
import { Problem } from '../../protocol/problem.ts';
import type { Draft } from '../model/draft.ts';
import { containers } from '../model/indexes.ts';
import { KEPT_RUNS } from '../model/limits.ts';
import { sortable } from '../model/names.ts';
import type { State } from '../model/state.ts';

/**
 * Records the ended run if it has open releases. It must be called before its containers are
 * cleared.
 */
export function rememberIfUnfinished(draft: Draft): void {
  const { run, state, rmEnded, startedIn } = draft.app;
  if (rmEnded || !isFinal(state) || draft.count(containers.endedUnreleased()) === 0) return;
  draft.put('unfinished', sortable(startedIn), { run, state });
  for (const [key] of draft.rows('unfinished')) {
    if (draft.size('unfinished') > KEPT_RUNS) draft.delete('unfinished', key);
  }
}

/**
 * Refuses a call for an unfinished run, and tells the RM to stop what is left. A run that is simply
 * unknown is not refused here, as the store may have been lost.
 */
export function refuseIfUnfinished(state: State, run: string): void {
  for (const [, each] of state.rows('unfinished')) {
    if (each.run !== run) continue;
    const detail = `The run ${run} is over (${each.state}). Stop what is left of it.`;
    throw new Problem('wrong-run', detail, undefined, { finish: each.state });
  }
}
