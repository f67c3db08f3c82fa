import type { Placement } from '../protocol/api.ts';
import type { RoleSpec } from '../spec/spec.ts';
import type { Draft } from './draft.ts';
import { digest, nameOf, requestId } from './names.ts';
import { foresee } from './outline.ts';
import type { Instance, Size } from './records.ts';
import type { State } from './state.ts';

/** All that one role's requests have in common. */
export interface Demand extends Size {
  role: string;
  spec: RoleSpec;
  priority: number;
  shape: string;
}

/** Why a role can ask for nothing. */
export type Obstacle = { obstacle: 'limits' } | { obstacle: 'too-large'; size: Size; max: Size };

export function demandOf(state: State, role: string, spec: RoleSpec): Demand | Obstacle {
  const { max } = state.app;
  const { memory, vcores: cores, gpus } = spec.resources;
  const memoryMb = memory === 'max' ? max?.memoryMb : memory;
  const vcores = cores === 'max' ? max?.vcores : cores;
  if (memoryMb === undefined || vcores === undefined) return { obstacle: 'limits' };
  if (max && (memoryMb > max.memoryMb || vcores > max.vcores)) {
    return { obstacle: 'too-large', size: { memoryMb, vcores }, max };
  }
  const { policy, spread, label } = spec.placement;
  const launch = foresee(state.spec, spec).digest;
  const shape = digest([memoryMb, vcores, gpus, spec.ports, policy, spread, label, launch]);
  return { role, spec, priority: state.must('roles', role).priority, memoryMb, vcores, shape };
}

/** The role's demand, if it is in the spec and can ask. */
export function currentDemand(state: State, role: string): Demand | undefined {
  const spec = state.roleSpec(role);
  const demand = spec && demandOf(state, role, spec);
  return demand && 'shape' in demand ? demand : undefined;
}

export interface Where {
  placement: Placement;
  hosts: string[];
  relax: boolean;
  /** It is looked at again once this has passed. */
  patientMs?: number;
  /** Completes "Asking for a container ...". */
  words: string;
}

/** Opens the instance's one request, in place of any that it has. */
export function ask(draft: Draft, instance: Instance, demand: Demand, where: Where): void {
  const name = nameOf(instance);
  if (instance.request) cancel(draft, instance);
  const { placement, hosts, relax } = where;
  const { memoryMb, vcores, shape, priority } = demand;
  // One past the delay: a request has the whole of `escalateAfter` to be met.
  const escalateAt = where.patientMs === undefined ? undefined : draft.now + where.patientMs + 1;
  const request = { placement, hosts, relax, memoryMb, vcores, shape, priority };
  draft.patch('instances', name, {
    request: { ...request, openedIn: draft.version, askedAt: draft.now, escalateAt },
  });
  draft.note('request', `Asking for a container for ${name} ${where.words}.`, name);
}

export function cancel(draft: Draft, instance: Instance, because?: string): Instance {
  const name = nameOf(instance);
  const openedIn = instance.request?.openedIn ?? draft.version;
  // Nobody has seen a request that this same commit opened.
  if (openedIn < draft.version) {
    draft.put('cancels', requestId(draft.app.run, name, openedIn), draft.version);
    draft.patchApp({ noticeIn: draft.version });
  }
  if (because) draft.note('cancel', `Cancelled the request of ${name}: ${because}.`, name);
  return draft.patch('instances', name, { request: undefined });
}
