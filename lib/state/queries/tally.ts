// Reads a role's counts of starts, endings and failures.
import { MAX_FAILURE_LIMIT } from '../../spec/schema/limits.ts';
import type { Tally } from '../model/records.ts';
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
