// The record of the addresses that containers were given, from which their launches are also worded.
import { peerOf, type Reference } from '../../spec/schema/references.ts';
import type { Draft } from '../model/draft.ts';
import { handouts } from '../model/indexes.ts';
import { digest, nameOf } from '../model/names.ts';
import type { Container } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { isHandedOut } from '../queries/references/addresses.ts';
import { changedSince, holdersOf, referencesIn } from '../queries/references/handouts.ts';
import { knownExtentOf } from '../queries/references/lengths.ts';

const textOf = (reference: Reference): string => `${peerOf(reference)}.${reference.port}`;

/** Records the present addresses of the references, and returns the key for the launch. */
export function handOut(draft: Draft, role: string, references: Reference[]): string | undefined {
  if (references.length === 0) return undefined;
  const texts = references.map(textOf);
  // The earliest tick that gives these addresses, so that later launches share the record.
  const tick = references.reduce((latest, each) => Math.max(latest, lastChangeOf(draft, each)), 0);
  const key = `${role} ${digest(texts)} ${tick}`;
  if (draft.get('handouts', key)) {
    draft.patch('handouts', key, { dropped: undefined });
    return key;
  }
  const sizes = references
    .filter(({ index }) => index === undefined)
    .map((list) => [textOf(list), knownExtentOf(draft, list, false).count]);
  draft.put('handouts', key, { role, references: texts, tick, sizes: Object.fromEntries(sizes) });
  return key;
}

function lastChangeOf(state: State, { role, index }: Reference): number {
  if (index === undefined) return state.get('addressClocks', role)?.tick ?? 0;
  return state.get('instances', nameOf({ role, index }))?.addressTick ?? 0;
}

/**
 * Marks a container's handout as dropped if no other holds it. It must be called after the
 * container is recorded as released or ended, or that one still counts as a holder.
 */
export function letGo(draft: Draft, { launch }: Container): void {
  const key = launch?.handout;
  if (key === undefined) return;
  // The handout may have been deleted between the container's release and its end.
  if (draft.get('handouts', key) && holdersOf(draft, key) === 0)
    draft.patch('handouts', key, { dropped: true });
}

/** Deletes each handout that no container holds, after the past addresses that only it needed. */
export function forgetHandouts(draft: Draft): void {
  for (const key of draft.budgeted(draft.keys(handouts.dropped()))) {
    const handout = draft.must('handouts', key);
    const done = draft.workThrough(referencesIn(handout), ([reference]) => {
      for (const past of draft.budgeted(changedSince(draft, peerOf(reference), handout.tick))) {
        if (isHandedOut(draft, past, { ...past, but: key })) continue;
        draft.delete('pastAddresses', `${nameOf(past)} ${past.until}`);
      }
    });
    if (done) draft.delete('handouts', key);
  }
}
