import type { RoleSpec } from '../spec/spec.ts';
import { containers } from './groups.ts';
import type { Instance } from './records.ts';
import type { State } from './state.ts';

/** An RM need not report every host, so one that we know nothing of is given the benefit. */
export function isEligible(state: State, spec: RoleSpec, name: string): boolean {
  const host = state.get('hosts', name);
  const { label } = spec.placement;
  if (host && (!host.usable || (label && host.reported && host.label !== label))) return false;
  return !state.get('blacklist', name);
}

/** A container that is being released still counts: its successor must not overlap it. */
export function isOccupied(state: State, role: string, host: string): boolean {
  return state.count(containers.ofRoleOn(role, host)) > 0;
}

/** The one host that a `strict` instance may have, once it has had any. */
export function pinOf(spec: RoleSpec, instance: Instance): string | undefined {
  return spec.placement.policy === 'strict' ? instance.lastHost : undefined;
}

/** What `strict`, `spread` and a slow check forbid, whatever the RM grants. */
export function objectionTo(
  state: State,
  spec: RoleSpec,
  instance: Instance,
  host: string,
): string | undefined {
  const pin = pinOf(spec, instance);
  if (pin !== undefined && pin !== host) return `strict placement allows only ${pin}`;
  if (instance.shuns?.host === host && state.get('blacklist', host)) {
    return `the instance was slow on ${host}`;
  }
  if (spec.placement.spread && isOccupied(state, instance.role, host)) {
    return `the role is spread, and ${host} has one of it already`;
  }
  return undefined;
}
