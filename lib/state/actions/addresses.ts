// Records each change of an instance's address. One that is not made through here is never noticed by
// the containers that hold the old address.
import type { Draft } from '../model/draft.ts';
import { nameOf } from '../model/names.ts';
import type { Address, Instance } from '../model/records.ts';
import {
  isHandedOut,
  notesOnAddresses,
  presentAddress,
  referredAs,
} from '../queries/references/addresses.ts';

/** Runs `change`, and records what it did to the instance's address. */
export function trackAddress<T>(
  draft: Draft,
  id: Pick<Instance, 'role' | 'index'>,
  change: () => T,
): T {
  const { role, index } = id;
  const name = nameOf(id);
  const old = draft.get('instances', name);
  const before = presentAddress(draft, old);
  const result = change();
  const instance = draft.get('instances', name);
  const after = presentAddress(draft, instance);
  const same = listed(before) === listed(after);
  if (!same || before?.address !== after?.address) notesOnAddresses(draft, role).clear();
  if (same) return result;

  // An address that no container holds needs no record, so most apps write nothing here.
  if (!isHandedOut(draft, id, { from: 0 })) {
    if (instance) draft.patch('instances', name, { addressTick: undefined });
    return result;
  }
  const tick = (draft.get('addressClocks', '')?.tick ?? 0) + 1;
  for (const key of ['', role]) draft.put('addressClocks', key, { tick, changedAt: draft.now });
  if (instance) draft.patch('instances', name, { addressTick: tick });
  const from = old?.addressTick ?? 0;
  if (before && isHandedOut(draft, id, { from })) {
    draft.put('pastAddresses', `${name} ${tick}`, { ...before, role, index, from, until: tick });
  }
  if (before && after) {
    draft.note(
      'address',
      `${name} is now at ${listed(after)}, and was at ${listed(before)}.`,
      name,
    );
    if (old?.following) {
      draft.patch('roles', role, { chases: (draft.must('roles', role).chases ?? 0) + 1 });
    }
  }
  return result;
}

function listed(found: Address | undefined): string {
  const ports = Object.keys(found?.ports ?? {}).sort();
  return ports.map((port) => `${referredAs(found, port)} (${port})`).join(', ');
}
