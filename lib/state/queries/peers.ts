// A role's references, and whether they can be filled in yet.
import { type Reference, referencesOf, roleNamed } from '../../spec/schema/references.ts';
import { isJob, type Spec } from '../../spec/spec.ts';
import { containers, instances } from '../model/indexes.ts';
import { PEER_PATIENCE_MS } from '../model/limits.ts';
import { nameOf } from '../model/names.ts';
import type { State, StateAt } from '../model/state.ts';
import { containerOf } from './links.ts';
import { oncePerRole } from './per-role.ts';

/** Returns the references to other instances' addresses in a role's spec. */
export const peersOf = oncePerRole((spec, role): Reference[] =>
  roleNamed(spec, role) ? referencesOf(spec, role) : [],
);

/** Every reference of any role to this one. */
export const referencesTo = oncePerRole((spec, role): readonly Reference[] =>
  Object.keys(spec.roles).flatMap((name) =>
    peersOf(spec, name).filter((peer) => peer.role === role),
  ),
);

/**
 * What follows for a role when the addresses in its references change. By default a service restarts
 * once half are gone. A job does not, as it would lose its work, and nor does a member of its gang.
 */
export function followingOf(spec: Spec, role: string): 'half' | 'restart' | 'ignore' {
  const together = spec.gang?.roles.includes(role) ? spec.gang.roles : [role];
  const works = together.some((name) => isJob(roleNamed(spec, name) ?? { restart: 'never' }));
  return roleNamed(spec, role)?.onChange ?? (works ? 'ignore' : 'half');
}

/** The first of the role's references, in that revision's spec, whose address is not known yet. */
export function missingPeer(state: State, role: string, spec = state.spec): Reference | undefined {
  // A role that follows its references can mend a guess, so a peer that stays down need not stop it.
  const guesses = (): boolean =>
    followingOf(state.spec, role) !== 'ignore' && !state.spec.gang?.roles.includes(role);
  return peersOf(spec, role).find(
    (reference) =>
      !isKnown(state, reference, false) && !(guesses() && isKnown(state, reference, true)),
  );
}

function isKnown(state: State, { role, index, port }: Reference, orResting: boolean): boolean {
  if (index === undefined) {
    const resting = orResting ? state.count(instances.resting(role, port)) : 0;
    const live = state.count(containers.withPort(role, port));
    return (
      live + resting + state.count(instances.succeeded(role)) >= state.must('roles', role).desired
    );
  }
  const peer = state.get('instances', nameOf({ role, index }));
  // One that has succeeded will never have another address, so there is nothing to wait for.
  if (peer?.done === 'succeeded') return true;
  const container = peer && containerOf(state, peer);
  if (container) return !container.release && Object.hasOwn(container.ports ?? {}, port);
  if (!orResting || !peer?.wanted || peer.expectedUntil) return false;
  return Object.hasOwn(peer.lastAddress?.ports ?? {}, port);
}

/**
 * Until when launches wait for the next container of an instance that has just been left without.
 */
export function expectation(state: StateAt, role: string): number | undefined {
  return referencesTo(state.spec, role).length > 0 ? state.now + PEER_PATIENCE_MS : undefined;
}
