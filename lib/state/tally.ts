// A role's counters, and its failures in the sliding window.
import { MAX_FAILURE_LIMIT } from '../spec/schema/limits.ts';
import type { Draft } from './draft.ts';
import type { Tally } from './records.ts';
import type { State } from './state.ts';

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

/** Enough to see that the highest possible limit has been exceeded. */
const KEPT_FAILURES = MAX_FAILURE_LIMIT + 1;

export function tallyOf(state: State, role: string): Tally {
  return state.get('tallies', role) ?? ZERO;
}

export function count(draft: Draft, role: string, counter: keyof Tally): number {
  const tally = tallyOf(draft, role);
  draft.put('tallies', role, { ...tally, [counter]: tally[counter] + 1 });
  return tally[counter] + 1;
}

export function chargeRole(draft: Draft, role: string): void {
  const number = count(draft, role, 'charged');
  // Functions' clocks differ a little, and the search below needs the times in order.
  const previous = draft.get('failures', `${role} ${number - 1}`) ?? 0;
  draft.put('failures', `${role} ${number}`, Math.max(previous, draft.now));
  draft.delete('failures', `${role} ${number - KEPT_FAILURES}`);
}

/** Derived when asked, so the window slides with no timer and no write. */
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
