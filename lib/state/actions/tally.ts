// A role's counters, and its failures in the sliding window.
import type { Draft } from '../model/draft.ts';
import type { Tally } from '../model/records.ts';
import { KEPT_FAILURES, tallyOf } from '../queries/tally.ts';

/** Adds one to a counter of the role, and returns the new value. */
export function count(draft: Draft, role: string, counter: keyof Tally): number {
  const tally = tallyOf(draft, role);
  draft.put('tallies', role, { ...tally, [counter]: tally[counter] + 1 });
  return tally[counter] + 1;
}

/** Records the time of a failure that counts against the role's `failures.limit`. */
export function chargeRole(draft: Draft, role: string): void {
  const number = count(draft, role, 'charged');
  // Functions' clocks differ a little, and the search below needs the times in order.
  const previous = draft.get('failures', `${role} ${number - 1}`) ?? 0;
  draft.put('failures', `${role} ${number}`, Math.max(previous, draft.now));
  draft.delete('failures', `${role} ${number - KEPT_FAILURES}`);
}
