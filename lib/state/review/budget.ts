// How passes keep to a commit's budget. A pass leaves out what does not fit, and keeps no note of
// it: a full commit sets the app's timer to now (`markers.ts`), and the next review finds the rest
// in the state. So a loop over many rows goes through `draft.budgeted` or one of these, and a write
// that would hide the rest from that review is made only if `workThrough` allows it.
import type { Draft } from '../model/draft.ts';
import { type Index, tableOf } from '../model/indexes.ts';
import type { Table, Tables } from '../model/records.ts';
import { required } from './required.ts';

/**
 * Acts on each item while the commit has room. It returns true if there is still room afterwards,
 * in which case no item was left out.
 */
export function workThrough<T>(draft: Draft, items: Iterable<T>, act: (item: T) => void): boolean {
  for (const item of draft.budgeted(items)) act(item);
  return !draft.full;
}

/** Repeats a round until it writes nothing, or the commit is full. */
export function repeatUntilSettled(draft: Draft, round: () => void): void {
  for (let writes = -1; writes < draft.writes && !draft.full;) {
    writes = draft.writes;
    round();
  }
}

/**
 * The rows whose time has come, each with its key, while the commit has room. The index must be in
 * order of `timeOf`, and a row of it that has no such time throws.
 */
export function* dueRows<T extends Table>(
  draft: Draft,
  index: Index<T>,
  timeOf: (record: Tables[T]) => number | undefined,
): Generator<[string, Tables[T]]> {
  for (const [, key] of draft.entries(index)) {
    const record = draft.must(tableOf(index), key);
    if (draft.full || required(timeOf(record), key, 'time for its timer') > draft.now) return;
    yield [key, record];
  }
}
