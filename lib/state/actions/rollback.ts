// Goes back to an earlier spec, at a user's order or after a failed update.
import type { RollbackCall } from '../../protocol/api.ts';
import { Problem } from '../../protocol/problem.ts';
import { mapValues } from '../../spec/schema/collections.ts';
import type { Spec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import type { Role } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { refusal } from '../queries/known.ts';
import { revise } from './revise.ts';

/** Makes a new revision with the spec of an earlier one: by default, the one before this. */
export function rollBack(draft: Draft, { revision = draft.app.revision - 1 }: RollbackCall): void {
  const { name, run } = draft.app;
  if (revision === 0) throw new Problem('wrong-state', `${name} has had only one revision.`);
  const spec = draft.get('specs', String(revision));
  if (!spec) {
    const kept = [...draft.rows('specs')].map(([key]) => Number(key)).sort((a, b) => a - b);
    const detail = `${name} has no revision ${revision}. It keeps ${kept.join(', ')}.`;
    throw refusal(detail, ['revision']);
  }
  draft.note('rollback', `Going back to the spec of revision ${revision}.`);
  revise({ spec: draft.app.endedAt === undefined ? forThisRun(draft, spec) : spec, run })(draft);
}

/** What cannot change during a run stays as it is, so that no rollback is refused for it. */
function forThisRun(state: State, spec: Spec): Spec {
  const { cluster, queue } = state.spec;
  const roles = mapValues(spec.roles, (role, name) => {
    const clashes = (live: Role): boolean => live.name === name || live.priority === role.priority;
    return state.roles.some(clashes) ? { ...role, priority: undefined } : role;
  });
  return { ...spec, cluster, queue, roles };
}
