// Peer references: whether they can be filled in yet, and with what.
import { referencesOf, type Reference } from '../spec/references.ts';
import type { RoleSpec } from '../spec/spec.ts';
import { containers, instances } from './groups.ts';
import { nameOf } from './names.ts';
import type { Address, Container, Instance } from './records.ts';
import type { State } from './state.ts';

/** Finding references means scanning the whole environment, and a spec never changes. */
const references = new WeakMap<RoleSpec, Reference[]>();

export function peersOf(state: State, role: string): Reference[] {
  const spec = state.roleSpec(role);
  if (!spec) return [];
  if (!references.has(spec)) references.set(spec, referencesOf(state.spec, role));
  return references.get(spec) ?? [];
}

/** The first of the role's references whose address is not known yet. */
export function missingPeer(state: State, role: string): Reference | undefined {
  return peersOf(state, role).find((reference) => !isKnown(state, reference));
}

function isKnown(state: State, { role, index, port }: Reference): boolean {
  if (index === undefined) {
    const known =
      state.count(containers.withPort(role, port)) + state.count(instances.succeeded(role));
    return known >= state.must('roles', role).desired;
  }
  const peer = state.get('instances', nameOf({ role, index }));
  // One that has succeeded will never have another address, so there is nothing to wait for.
  if (peer?.done === 'succeeded') return true;
  const container = state.get('containers', peer?.container ?? '');
  return container !== undefined && !container.release && portOf(container, port) !== undefined;
}

/** `host:port`, or for a whole role a list of them by index, with commas between. */
export function resolve(state: State, { role, index, port }: Reference): string {
  const peers =
    index === undefined
      ? [...state.members(instances.wanted(role))]
      : [state.get('instances', nameOf({ role, index }))];
  return peers.flatMap((peer) => (peer && hostAndPort(state, peer, port)) ?? []).join(',');
}

export function addressOf({ address, host = '', ports = {} }: Container): Address {
  return { address: address ?? host, ports };
}

export function hostAndPort(state: State, peer: Instance, port: string): string | undefined {
  const container = state.get('containers', peer.container ?? '');
  const found = [container && addressOf(container), peer.lastAddress].find(
    (each) => each && portOf(each, port) !== undefined,
  );
  if (!found) return undefined;
  const ipv6 = found.address.split(':').length > 2;
  // YARN may name a node by host and port, and then only the host is of use to a peer.
  const host = ipv6 ? `[${found.address}]` : found.address.split(':')[0];
  return `${host}:${portOf(found, port)}`;
}

function portOf({ ports = {} }: Pick<Container, 'ports'>, name: string): number | undefined {
  return Object.hasOwn(ports, name) ? ports[name] : undefined;
}
