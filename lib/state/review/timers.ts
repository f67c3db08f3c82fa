// The parts from which passes build their timers.
import { isAhead } from '../../base/clock.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { type Index, tableOf } from '../model/indexes.ts';
import { required } from '../model/invariants.ts';
import type { Pacing, Role, Table, Tables } from '../model/records.ts';
import type { State } from '../model/state.ts';
import type { Leap, Limit, Timer } from './pass.ts';

/** The fields of a record that can hold a time. */
type TimeField<R> = { [K in keyof R]-?: R[K] extends number | undefined ? K : never }[keyof R];

/**
 * The whole timer for a time limit that many rows have, each in `field`. The index must hold just
 * the rows in which that is set, in its order. `spanOf` gives the time that a row is allowed.
 */
export function limitOnRows<T extends Table>(
  index: Index<T>,
  field: TimeField<Tables[T]>,
  spanOf: (record: Tables[T]) => number,
): Required<Pick<Timer, 'due' | 'afterStepBack' | 'queues'>> {
  const table = tableOf(index);
  const timeOf = (record?: Tables[T]): number | undefined => record?.[field] as number | undefined;
  const setTo = (at: number): Partial<Tables[T]> & object => ({ [field]: at }) as never;
  function* queue(state: State): Generator<Limit> {
    for (const key of state.keys(index)) {
      const record = state.must(table, key);
      const renew = (draft: Draft, until: number): void =>
        void draft.patch(table, key, setTo(until));
      yield { dueAt: timeOf(record), spanMs: spanOf(record), renew };
    }
  }
  return {
    due: (draft) => timeOf(draft.first(index)),
    queues: (state) => (state.count(index) > 0 ? [queue(state)] : []),
    afterStepBack: (draft) =>
      putBackRows(draft, index, (record) =>
        putBack(draft, record as object, { [field]: spanOf(record) }),
      ),
  };
}

/**
 * Yields the rows whose time has come, each with its key, while the commit has room. The index must
 * be in order of `timeOf`, and a row of it that has no such time throws.
 */
export function* dueRows<T extends Table>(
  draft: Draft,
  index: Index<T>,
  timeOf: (record: Tables[T]) => number | undefined,
): Generator<[string, Tables[T]]> {
  for (const key of draft.budgeted(draft.keys(index))) {
    const record = draft.must(tableOf(index), key);
    if (required(timeOf(record), key, 'time for its timer') > draft.now) return;
    yield [key, record];
  }
}

/** The earliest of the items' times, if any has one. */
export function earliest<T>(
  items: Iterable<T>,
  timeOf: (item: T) => number | undefined,
): number | undefined {
  let first: number | undefined;
  for (const item of items) first = earlier(first, timeOf(item));
  return first;
}

/** The earlier of two times, either of which may not be set. */
export function earlier(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || (b !== undefined && b < a) ? b : a;
}

/** By field, how far after its writing a time may lie. That is 0 for the time of a past event. */
type Spans<T> = { [K in keyof NonNullable<T>]?: number };

/**
 * Gives the record with each time that lies too far ahead started again from now. A record that
 * needs no change is returned itself, which makes its patch free.
 */
export function putBack<T extends object | undefined>(draft: Draft, record: T, spans: Spans<T>): T {
  for (const name in spans) {
    const at = record?.[name as never] as number | undefined;
    const span = spans[name] ?? 0;
    if (at && isAhead(at - span, draft.now)) record = { ...record, [name]: draft.now + span };
  }
  return record;
}

/** Patches an index that is in order of time, from its latest row until one needs no change. */
export function putBackRows<T extends Table>(
  draft: Draft,
  index: Index<T>,
  refit: (record: Tables[T]) => Partial<Tables[T]> & object,
): void {
  const table = tableOf(index);
  for (const [, key] of draft.budgeted(draft.entries(index, { reverse: true }))) {
    const { writes } = draft;
    draft.patch(table, key, refit(draft.must(table, key)));
    if (draft.writes === writes) return;
  }
}

/** Whether the clock leapt over that time. */
export function isSkipped({ from, to }: Leap, at: number | undefined): at is number {
  return at !== undefined && from < at && at <= to;
}

/** Moves a `minReady` wait that the clock skipped by the whole leap, so it keeps what it had left. */
export function carryPacing<T extends Pacing | undefined>(leap: Leap, pacing: T): T {
  if (!isSkipped(leap, pacing?.calmAt)) return pacing;
  return { ...pacing, calmAt: pacing.calmAt + leap.to - leap.from };
}

/** Each role with its spec. A role that has been dropped, and is still draining, is left out. */
export function* specified(state: State): Generator<[Role, RoleSpec]> {
  for (const role of state.roles) {
    const spec = state.roleSpec(role.name);
    if (spec) yield [role, spec];
  }
}

/** The longest that one of the role's containers is given to stop. */
export function stopMs({ stop }: RoleSpec): number {
  return stop.drain + stop.grace;
}
