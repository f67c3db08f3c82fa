// A user's order to change the sizes of roles. The review then adds and removes the instances.
import type { FlexCall } from '../../protocol/api.ts';
import { sizeFault } from '../../spec/schema/gang.ts';
import { MAX_INSTANCES } from '../../spec/schema/limits.ts';
import type { Draft } from '../model/draft.ts';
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
  throw refusal(`That makes ${total} instances, over the limit of ${MAX_INSTANCES} for an app.`, [
    'roles',
  ]);
}
