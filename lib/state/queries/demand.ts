// What an instance has to ask the RM for, by the revision that it is to run.
import { roleNamed } from '../../spec/schema/references.ts';
import type { RoleSpec, Spec } from '../../spec/spec.ts';
import { digest } from '../model/names.ts';
import type { Instance, Size } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { revisionFor } from './fallback.ts';
import { outlineDigest } from './template.ts';

/** All that one role's requests under one revision have in common. */
export interface Demand extends Size {
  role: string;
  revision: number;
  app: Spec;
  spec: RoleSpec;
  priority: number;
  /** A digest of all that the spec says about the request. Records store it as `shape`. */
  requestHash: string;
}

/** Why a role can ask for nothing. */
export type Obstacle = { obstacle: 'limits' } | { obstacle: 'too-large'; size: Size; max: Size };

/**
 * What the role asks for under a revision. The rules of placement are the current ones, as grants are
 * judged by those, and only the label goes with the revision.
 */
export function demandOf(
  state: State,
  role: string,
  revision = state.app.revision,
): Demand | Obstacle | undefined {
  const current = state.roleSpec(role);
  const app = state.must('specs', String(revision));
  const own = roleNamed(app, role);
  if (!current || !own) return undefined;
  const { max } = state.app;
  const { memory, vcores: cores, gpus } = own.resources;
  const memoryMb = memory === 'max' ? max?.memoryMb : memory;
  // A host's last fraction of a core is left for its own daemons.
  const vcores = cores === 'max' ? max && (Math.floor(max.vcores) || max.vcores) : cores;
  if (memoryMb === undefined || vcores === undefined) return { obstacle: 'limits' };
  if (max && (memoryMb > max.memoryMb || vcores > max.vcores)) {
    return { obstacle: 'too-large', size: { memoryMb, vcores }, max };
  }
  const placement = { ...current.placement, label: own.placement.label };
  const { policy, spread, label } = placement;
  const launch = outlineDigest(app, role);
  const requestHash = digest([memoryMb, vcores, gpus, own.ports, policy, spread, label, launch]);
  const spec = own === current ? own : { ...own, placement };
  const { priority } = state.must('roles', role);
  return { role, revision, app, spec, priority, memoryMb, vcores, requestHash };
}

/** The role's demand under a revision, by default the current one, if it can ask. */
export function demandAt(state: State, role: string, revision?: number): Demand | undefined {
  const demand = demandOf(state, role, revision);
  return demand && 'requestHash' in demand ? demand : undefined;
}

/**
 * Returns the request hash that the role asks for now. If it cannot ask, this is one that no request has.
 */
export function currentRequestHash(state: State, role: string): string {
  return demandAt(state, role)?.requestHash ?? '';
}

/**
 * The demand of the instance's next container, which during an update may be the old revision's.
 */
export function demandFor(state: State, instance: Instance): Demand | undefined {
  return demandAt(state, instance.role, revisionFor(state, instance));
}
