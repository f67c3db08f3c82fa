import type { Placement } from '../protocol/api.ts';
import { roleNamed } from '../spec/schema/references.ts';
import type { RoleSpec, Spec } from '../spec/spec.ts';
import type { Draft } from './draft.ts';
import { revisionFor } from './fallback.ts';
import { digest, nameOf, requestId } from './names.ts';
import { foresee } from './outline.ts';
import type { Instance, Size } from './records.ts';
import type { State } from './state.ts';

/** All that one role's requests under one revision have in common. */
export interface Demand extends Size {
  role: string;
  revision: number;
  app: Spec;
  spec: RoleSpec;
  priority: number;
  shape: string;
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
  const launch = foresee(app, own);
  const shape = digest([memoryMb, vcores, gpus, own.ports, policy, spread, label, launch.digest]);
  const spec = own === current ? own : { ...own, placement };
  const { priority } = state.must('roles', role);
  return { role, revision, app, spec, priority, memoryMb, vcores, shape };
}

/** The role's demand under a revision, if it is in the spec and can ask. */
export function demandAt(state: State, role: string, revision: number): Demand | undefined {
  const demand = demandOf(state, role, revision);
  return demand && 'shape' in demand ? demand : undefined;
}

export function currentDemand(state: State, role: string): Demand | undefined {
  return demandAt(state, role, state.app.revision);
}

/** The demand of the instance's next container, which during an update may be the old revision's. */
export function demandFor(state: State, instance: Instance): Demand | undefined {
  return demandAt(state, instance.role, revisionFor(state, instance));
}

export interface Where {
  placement: Placement;
  hosts: string[];
  relax: boolean;
  avoid?: string[];
  /** It is looked at again once this has passed. */
  patientMs?: number;
  /** Completes "Asking for a container ...". */
  words: string;
}

/** Opens the instance's one request, in place of any that it has. */
export function ask(draft: Draft, instance: Instance, demand: Demand, where: Where): void {
  const name = nameOf(instance);
  if (instance.request) cancel(draft, instance);
  const { placement, hosts, relax, avoid } = where;
  const { memoryMb, vcores, shape, priority } = demand;
  // One past the delay: a request has the whole of `escalateAfter` to be met.
  const escalateAt = where.patientMs === undefined ? undefined : draft.now + where.patientMs + 1;
  const request = {
    placement,
    hosts,
    relax,
    ...(avoid && { avoid }),
    memoryMb,
    vcores,
    shape,
    priority,
  };
  draft.patch('instances', name, {
    request: { ...request, openedIn: draft.version, askedAt: draft.now, escalateAt },
    unmetAt: instance.unmetAt ?? (placement === 'placed' ? undefined : draft.now),
  });
  draft.note('request', `Asking for a container for ${name} ${where.words}.`, name);
}

export function cancel(draft: Draft, instance: Instance, because?: string): Instance {
  const name = nameOf(instance);
  const openedIn = instance.request?.openedIn ?? draft.version;
  // Nobody has seen a request that this same commit opened.
  if (openedIn < draft.version) {
    draft.put('cancels', requestId(draft.app, name, openedIn), draft.version);
    draft.patchApp({ noticeIn: draft.version });
  }
  if (because) draft.note('cancel', `Cancelled the request of ${name}: ${because}.`, name);
  return draft.patch('instances', name, { request: undefined });
}
