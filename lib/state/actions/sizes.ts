// Sets the sizes of roles: at a user's flex, and back to what flexes had made of them when an update
// is rolled back. The review then adds and removes the instances.
import type { FlexCall } from '../../protocol/api.ts';
import { sizeFault } from '../../spec/schema/gang.ts';
import { MAX_INSTANCES } from '../../spec/schema/limits.ts';
import { roleNamed } from '../../spec/schema/references.ts';
import type { Draft } from '../model/draft.ts';
import { instances } from '../model/indexes.ts';
import { KEPT_GAPS } from '../model/limits.ts';
import type { PastSize } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { knownInstance, knownRole, refusal } from '../queries/known.ts';
import { remove } from './resize.ts';

/** Sets the roles' desired sizes, and removes the instances that the call names. */
export function flex(draft: Draft, call: FlexCall): void {
  const sizes = new Map<string, number>();
  for (const name of new Set(call.remove)) {
    const instance = knownInstance(draft, name, ['remove', call.remove.indexOf(name)]);
    const { desired } = draft.must('roles', instance.role);
    sizes.set(instance.role, Math.max(0, (sizes.get(instance.role) ?? desired) - 1));
    remove(draft, instance, 'it was removed by name');
  }
  for (const [name, value] of Object.entries(call.roles)) {
    const { desired } = knownRole(draft, name, ['roles', name]);
    const size = Number(value) + (/^[+-]/.test(String(value)) ? desired : 0);
    if (size < 0) {
      const detail = `Role ${name} has ${desired} instances, so ${value} would make the count negative.`;
      throw refusal(detail, ['roles', name]);
    }
    const fault = size > desired && sizeFault(draft.spec, name, size);
    if (fault) throw refusal(fault, ['roles', name]);
    sizes.set(name, size);
  }
  if (sizes.size === 0) throw refusal('Give a count in "roles", or instances in "remove".', []);

  for (const [name, size] of sizes) {
    const { desired } = draft.must('roles', name);
    if (size !== desired) draft.note('flex', `Role ${name} was flexed from ${desired} to ${size}.`);
    draft.patch('roles', name, { desired: size });
  }
  checkSize(draft);
}

/** Refuses a change that has left the app with more instances than the limit. */
export function checkSize(draft: Draft): void {
  const total = draft.roles.reduce((sum, role) => sum + role.desired, 0);
  if (total <= MAX_INSTANCES) return;
  const detail = `That makes ${total} instances, over the limit of ${MAX_INSTANCES} for an app.`;
  throw refusal(detail, ['roles']);
}

/**
 * Records the sizes of roles that have been flexed. It must be called before the next revision
 * changes any size.
 */
export function rememberSizes(draft: Draft): void {
  const flexed = Object.entries(draft.spec.roles).flatMap(([name, spec]): [string, PastSize][] => {
    const { desired } = draft.must('roles', name);
    const gaps = gapsOf(draft, name);
    return desired === spec.instances && !gaps ? [] : [[name, { desired, gaps }]];
  });
  if (flexed.length > 0)
    draft.put('pastSizes', String(draft.app.revision), Object.fromEntries(flexed));
}

function gapsOf(state: State, role: string): number[] | undefined {
  const wanted = instances.wanted(role);
  const end = (state.first(wanted, { reverse: true })?.index ?? -1) + 1;
  if (end === state.count(wanted)) return undefined;
  const gaps: number[] = [];
  let next = 0;
  for (const [index] of state.entries(wanted)) {
    while (next < Number(index)) if (gaps.push(next++) === KEPT_GAPS) return gaps;
    next += 1;
  }
  return gaps;
}

/**
 * Restores the size that each role had under `revision`, if the revision that `failed` changed it.
 */
export function restoreSizes(draft: Draft, revision: number, failed: number): void {
  const sizes = draft.get('pastSizes', String(revision)) ?? {};
  for (const [name, size] of Object.entries(sizes)) {
    const given = roleNamed(draft.must('specs', String(failed)), name)?.instances;
    if (given !== draft.roleSpec(name)?.instances) draft.patch('roles', name, size);
  }
  checkSize(draft);
}
