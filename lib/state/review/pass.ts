// What a pass of the review is, and what it has to say about its timers. `passes.ts` has the table.
//
// A pass declares what only it stores in its own file, with `declare module`: an optional field of a
// record, as `verdict.ts` does, or a kind of history, as `wind-down.ts` does. A field lasts as long
// as its row, and a new run clears those of the app, the roles and the instances. Both are stored,
// so neither may be renamed later.
import type { Draft, TimeFacts } from '../model/draft.ts';
import type { Role } from '../model/records.ts';
import type { State } from '../model/state.ts';

/** One job of the review. It finds its work in the state, and writes nothing if there is none. */
export interface Pass {
  /**
   * The part of a run in which the pass is made and its timers count. A run is `active` until it
   * begins to stop, and `inactive` from then on. It is `unended` until it is final.
   */
  during: 'always' | 'active' | 'inactive' | 'unended';
  run(draft: Draft): void;
  /** One for each stored time that `run` compares with `draft.now`. Nothing else wakes the app. */
  timers: readonly Timer[];
}

/**
 * A stored time at which a pass acts, with all that has to be done about it. `roles` is always
 * `state.roles`, which is sorted at each reading and so is read once for all timers.
 */
export interface Timer {
  /** The earliest time at which the pass would act, though nothing else has happened. */
  due(draft: Draft, roles: readonly Role[]): number | undefined;
  /**
   * Starts the timer again if the clock has stepped back and left it too far ahead. It is called
   * in any part of an unended run, and must write nothing if the times are right.
   */
  afterStepBack(draft: Draft): void;
  /** Only for a timer that is no `Limit`, and yet must not fire early when the clock leaps ahead. */
  afterLeap?(draft: Draft, leap: Leap): void;
  /** Its time limits, if they are few, such as one for each role. */
  limits?(state: State, roles: readonly Role[]): Iterable<Limit>;
  /**
   * Its time limits, if they are many. Each queue has the earliest first. They are renewed only
   * while the commit has room, so the pass must not act on them once it is full.
   */
  queues?(state: State, roles: readonly Role[]): Iterable<Iterable<Limit>>;
}

/** The time allowed for something to happen. It begins again if an outage of ours fell within it. */
export interface Limit {
  /** It has none while it does not run. */
  dueAt?: number;
  /** The whole of the time that it allows. */
  spanMs: number;
  /** Lets it begin again at `from`, so that it runs out at `until`. */
  renew(draft: Draft, until: number, from: number): void;
}

/** The dates that the clock skipped in a step forward. */
export type Leap = NonNullable<TimeFacts['leap']>;

/** Whether the run is in the part of its life that the pass is for. */
export function applies({ during }: Pass, state: State): boolean {
  if (during === 'always') return true;
  if (during === 'unended') return state.app.endedAt === undefined;
  return state.active === (during === 'active');
}

/** Makes a pass's `run` of a function for one role. The roles are taken in order of priority. */
export function eachRole(run: (draft: Draft, role: Role) => void): Pass['run'] {
  return (draft) => {
    for (const role of draft.roles) run(draft, role);
  };
}
