// The record of the addresses that containers were given, from which their launches are also worded.
import { peerOf, type Reference, toReference } from '../../spec/schema/references.ts';
import type { Draft } from '../draft.ts';
import { containers, handouts, instances, pastAddresses } from '../groups.ts';
import { digest, nameOf } from '../names.ts';
import type { Container, Handout, PastAddress } from '../records.ts';
import type { State } from '../state.ts';
import { addressAt, isHandedOut, referredAs } from './addresses.ts';
import { knownExtentOf } from './lengths.ts';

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

/** Each reference of a handout, with the number of addresses that it gave. */
export function referencesIn({ references, sizes }: Handout): [Reference, size: number][] {
  return references.map((text) => {
    const [peer = '', port = ''] = text.split('.');
    return [toReference(peer, port), sizes[text] ?? 1];
  });
}

/** What a reference stood for at a tick: one `host:port`, or for a whole role one for each index. */
export function addressesIn(
  state: State,
  { role, index, port }: Reference,
  tick: number,
): string[] {
  const peers =
    index === undefined
      ? [...state.members(instances.wanted(role)), ...changedSince(state, role, tick)]
      : [{ index }];
  return [...new Set(peers.map((peer) => peer.index))]
    .sort((a, b) => a - b)
    .flatMap((at) => referredAs(addressAt(state, nameOf({ role, index: at }), tick), port) ?? []);
}

/** The addresses that a role or an instance had at the tick, and that have been replaced since. */
export function* changedSince(state: State, peer: string, tick: number): Generator<PastAddress> {
  for (const past of state.members(pastAddresses.of(peer), { after: tick })) {
    if (past.from <= tick) yield past;
  }
}

/** How many launched containers hold a handout. Those that are being released do not count. */
export function holdersOf(state: State, key: string): number {
  return (
    state.count(containers.given(key, 'ready')) + state.count(containers.given(key, 'unready'))
  );
}

/** Called once a container has been released or has ended, and so holds its handout no more. */
export function letGo(draft: Draft, { launch }: Container): void {
  const key = launch?.handout ?? '';
  if (draft.get('handouts', key) && holdersOf(draft, key) === 0)
    draft.patch('handouts', key, { dropped: true });
}

/** Deletes each handout that no container holds, after the past addresses that only it needed. */
export function forgetHandouts(draft: Draft): void {
  for (const key of draft.budgeted(draft.keys(handouts.dropped()))) {
    const handout = draft.must('handouts', key);
    for (const [reference] of referencesIn(handout)) {
      for (const past of draft.budgeted(changedSince(draft, peerOf(reference), handout.tick))) {
        if (isHandedOut(draft, past, { ...past, but: key })) continue;
        draft.delete('pastAddresses', `${nameOf(past)} ${past.until}`);
      }
    }
    if (!draft.full) draft.delete('handouts', key);
  }
}
