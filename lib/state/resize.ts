import type { Draft } from './draft.ts';
import { containers, instances } from './groups.ts';
import { KEPT_DROPPED_ROLES } from './limits.ts';
import { nameOf } from './names.ts';
import type { Instance, Role } from './records.ts';
import { release } from './release.ts';
import { cancel } from './requests.ts';
import type { State } from './state.ts';

/** Adds the lowest missing indexes, or removes the highest, until the role has its desired size. */
export function resize(draft: Draft, role: Role): void {
  const wanted = instances.wanted(role.name);
  const dropped = !draft.roleSpec(role.name);
  for (const instance of draft.budgeted(draft.members(wanted, { reverse: true }))) {
    if (draft.count(wanted) <= role.desired) break;
    remove(draft, instance, dropped ? 'its role has left the spec' : 'its role has shrunk');
  }
  for (const index of draft.budgeted(missingIndexes(draft, role))) {
    const name = nameOf({ role: role.name, index });
    const known = draft.get('instances', name);
    draft.put('instances', name, { role: role.name, index, attempt: 0, ...known, wanted: true });
  }
}

function* missingIndexes(state: State, role: Role): Generator<number> {
  const wanted = instances.wanted(role.name);
  if (state.count(wanted) >= role.desired) return;
  // Without gaps, which is usual, there is no need to look for them.
  const end = (state.first(wanted, { reverse: true })?.index ?? -1) + 1;
  for (let index = end === state.count(wanted) ? end : 0; ; index++) {
    if (state.get('instances', nameOf({ role: role.name, index }))?.wanted) continue;
    yield index;
    if (state.count(wanted) >= role.desired) return;
  }
}

export function remove(draft: Draft, instance: Instance, because: string): void {
  const name = nameOf(instance);
  if (instance.request) cancel(draft, instance, because);
  if (instance.container) release(draft, draft.must('containers', instance.container), because);
  if (instance.attempt === 0 && !instance.lastHost) return draft.delete('instances', name);
  const clean = { done: undefined, backoffUntil: undefined, shortLives: undefined };
  draft.patch('instances', name, { ...clean, wanted: false });
}

/** A role that has left the spec stays in the state until its last container has ended. */
export function forgetIfDrained(draft: Draft, { name }: Role): void {
  if (draft.roleSpec(name) || draft.count(containers.inState(name, 'releasing')) > 0) return;
  for (const key of draft.budgeted(draft.keys(instances.retired(name)))) {
    const { attempt } = draft.must('instances', key);
    const past = draft.get('pastAttempts', name);
    const hasRoom = past !== undefined || draft.size('pastAttempts') < KEPT_DROPPED_ROLES;
    if (hasRoom && attempt > (past ?? 0)) draft.put('pastAttempts', name, attempt);
    draft.delete('instances', key);
  }
  for (const table of ['failures', 'strikes'] as const) {
    for (const [key] of draft.budgeted(draft.rows(table, `${name} `))) {
      if (!key.startsWith(`${name} `)) break;
      draft.delete(table, key);
    }
  }
  if (draft.full) return;
  for (const table of ['roles', 'tallies', 'lastFailures', 'watches'] as const)
    draft.delete(table, name);
  draft.note('role', `Role ${name} has drained.`);
}
