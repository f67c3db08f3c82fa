// Reads a role's counts of starts, endings and failures, and what its failures on a host say of that.
import { MAX_FAILURE_LIMIT } from '../../spec/schema/limits.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import { roleOnHost } from '../model/names.ts';
import type { Strikes, Tally } from '../model/records.ts';
import type { State } from '../model/state.ts';

const ZERO: Tally = {
  started: 0,
  completed: 0,
  failed: 0,
  startFailed: 0,
  preempted: 0,
  lost: 0,
  killed: 0,
  charged: 0,
};

/**
 * The failure times kept for a role: enough to see that the highest possible limit has been
 * exceeded.
 */
export const KEPT_FAILURES = MAX_FAILURE_LIMIT + 1;

/** Returns a role's counters, which are all 0 until it has a row. */
export function tallyOf(state: State, role: string): Tally {
  return state.get('tallies', role) ?? ZERO;
}

/**
 * Counts the role's failures in its `failures.window`. The count is derived when asked, so the
 * window slides with no timer and no write.
 */
export function recentFailures(state: State, role: string, now: number): number {
  const since = now - (state.roleSpec(role)?.failures.window ?? 0);
  const { charged } = tallyOf(state, role);
  let [old, recent] = [Math.max(0, charged - KEPT_FAILURES), charged + 1];
  while (recent - old > 1) {
    const middle = Math.floor((old + recent) / 2);
    if ((state.get('failures', `${role} ${middle}`) ?? 0) > since) recent = middle;
    else old = middle;
  }
  return charged - old;
}

/**
 * Returns the role's strikes on a host. Strikes under another template are void, as the spec may
 * have been to blame.
 */
export function strikesOn(state: State, role: string, host: string): Strikes | undefined {
  const found = state.get('strikes', roleOnHost(role, host));
  return found?.template === state.get('roles', role)?.template ? found : undefined;
}

/** Returns the time until which failures at these times exceed `failures.perHost`, if they do. */
export function exceededUntil(spec: RoleSpec, times: number[]): number | undefined {
  if (spec.failures.perHost === 'unlimited') return undefined;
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
