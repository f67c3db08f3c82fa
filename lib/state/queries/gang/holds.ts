// What status says of the gang, and of why it keeps its members waiting.
import type { GangStatus } from '../../../protocol/api.ts';
import { GANG_PORT } from '../../../spec/spec.ts';
import { containers } from '../../model/indexes.ts';
import type { State } from '../../model/state.ts';
import { currentRequestHash } from '../demand.ts';
import { missingPeer } from '../peers.ts';
import { overflowIn } from '../references/lengths.ts';
import {
  countIn,
  gangOf,
  gangWith,
  hinderedRole,
  lacksPorts,
  memberRoles,
  sizeOf,
} from './members.ts';

/** Why the gang keeps a member waiting, and until when. */
export interface GangWait {
  words: string;
  until?: number;
}

/** Returns the gang's part of status, if the spec has a gang. */
export function gangStatus(state: State): GangStatus | undefined {
  const { roles } = state.spec.gang ?? {};
  const { generation = 0, restarts = 0 } = state.get('gang', '') ?? {};
  return roles && { roles, state: gangOf(state)?.phase ?? 'ended', generation, restarts };
}

/** Why a member with no container does not ask for one, if the gang is why. */
export function gangHoldsRequests(state: State, role: string): GangWait | undefined {
  const gang = gangWith(state, role);
  if (!gang) return undefined;
  if (gang.phase === 'stopping') {
    const left = countIn(state, 'allocated', 'starting', 'running', 'releasing');
    return { words: `waiting for the rest of the gang to stop (${left} left)` };
  }
  if (gang.retryAt) {
    const words = gang.shortLives
      ? `the gang is backing off after ${gang.shortLives} short lives in a row`
      : 'the gang gave its containers back at its timeout, and will ask again';
    return { words, until: gang.retryAt };
  }
  const hindered = hinderedRole(state);
  if (!hindered || hindered.name === role) return undefined;
  return { words: `the gang asks for nothing until its role ${hindered.name} can` };
}

/** Why a member that has a container is not launched, if the gang is why. */
export function gangHoldsLaunches(state: State, role: string): GangWait | undefined {
  const gang = gangWith(state, role);
  if (gang?.phase !== 'forming') return undefined;
  const [held, size] = [countIn(state, 'allocated'), sizeOf(state)];
  const lack = (held === size && lackOfWhole(state)) || `which has ${held} of ${size} containers`;
  return {
    words: `launch is waiting for the whole gang, ${lack}. They are given back at gang.timeout`,
    until: timeoutOf(state),
  };
}

function lackOfWhole(state: State): string | undefined {
  for (const role of memberRoles(state)) {
    const hash = currentRequestHash(state, role.name);
    if (state.count(containers.unaddressed(role.name, hash)) > 0) {
      return `whose role ${role.name} has yet to get its addresses`;
    }
    if (missingPeer(state, role.name)) return `whose role ${role.name} lacks a peer's address`;
    if (role.desired > 0 && overflowIn(state, role.name)) {
      return `whose role ${role.name} has references that are too long`;
    }
    if (lacksPorts(state, role)) {
      return `whose preset needs the port "${GANG_PORT}", which the RM did not give role ${role.name} with its grants`;
    }
  }
  return undefined;
}

/** When a gang that is still forming gives back what it holds. */
export function timeoutOf(state: State): number | undefined {
  const { holdingAt } = gangOf(state) ?? {};
  return holdingAt && holdingAt + (state.spec.gang?.timeout ?? 0);
}
