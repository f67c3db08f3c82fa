// Reads the handouts, which record what addresses each container was given.
import { type Reference, toReference } from '../../../spec/schema/references.ts';
import { containers, instances, pastAddresses } from '../../model/indexes.ts';
import { nameOf } from '../../model/names.ts';
import type { Handout, PastAddress } from '../../model/records.ts';
import type { State } from '../../model/state.ts';
import { addressAt, referredAs } from './addresses.ts';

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
