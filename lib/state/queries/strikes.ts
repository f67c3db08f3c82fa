// What the failures that have been charged to a host say about it.
import type { RoleSpec } from '../../spec/spec.ts';
import { roleOnHost } from '../model/names.ts';
import type { Strikes } from '../model/records.ts';
import type { State } from '../model/state.ts';

/**
 * Returns the role's strikes on a host. Strikes under another template are void, as the spec may
 * have been to blame.
 */
export function strikesOn(state: State, role: string, host: string): Strikes | undefined {
  const found = state.get('strikes', roleOnHost(role, host));
  return found?.template === state.get('roles', role)?.template ? found : undefined;
}

/** Returns the time until which failures at these times exceed `failures.perHost`, if they do. */
export function exceededUntil(
  spec: RoleSpec | undefined,
  times: number[] = [],
): number | undefined {
  if (!spec || spec.failures.perHost === 'unlimited') return undefined;
  const oneTooMany = times.at(-(spec.failures.perHost + 1));
  return oneTooMany === undefined ? undefined : oneTooMany + spec.failures.window;
}

/** Whether the role has had more than `failures.perHost` on the host, whoever is to blame. */
export function isSuspect(state: State, role: string, host: string): boolean {
  return strikesOn(state, role, host)?.exceededUntil !== undefined;
}

/**
 * Whether the host answers for the role's failures on it: it is barred for them, or would be but
 * for an amnesty.
 */
export function isBlamed(state: State, role: string, host: string): boolean {
  const barred = state.get('blacklist', host) ?? state.app.amnesty?.spell;
  return !!barred && strikesOn(state, role, host)?.evidence !== undefined;
}
