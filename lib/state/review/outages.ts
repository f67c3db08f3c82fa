// Keeps our own outages from counting against an app. While no sidecar reaches both the RM and the
// functions, no command is carried out and no news comes, so a time limit that passes proves nothing.
// Each timer names its own limits. `lifetime` and the deadlines of messages are orders by the wall
// clock, so they name none, and run on.
import type { Draft } from '../model/draft.ts';
import type { State } from '../model/state.ts';
import { applies, type Limit } from './pass.ts';
import { PASSES } from './passes.ts';

/** A time limit that has run out. */
type Expired = Required<Limit>;

/** Whether a review would act on a time limit, and so has to be told of the last outage. */
export function hasLapse(state: State, now: number): boolean {
  return state.exists && !expiredLimits(state, now, (queue) => queue).next().done;
}

/** Gives each limit that has run out its whole time again, if an outage fell within that time. */
export function forgiveOutage(draft: Draft): void {
  const { facts, now } = draft;
  // Nothing could be done in the time that the clock skipped either.
  const from = Math.max(facts.blindUntil ?? -Infinity, facts.leap?.to ?? -Infinity);
  if (from === -Infinity) return;
  const { writes } = draft;
  for (const { dueAt, spanMs, renew } of expiredLimits(draft, now, (all) => draft.budgeted(all))) {
    if (from + spanMs > dueAt) renew(draft, from + spanMs, from);
  }
  // While the outage lasts they are renewed again and again, and status tells of it.
  if (draft.writes > writes && from <= now) {
    draft.note('outage', 'Time limits count from when the sidecar was back in touch.');
  }
}

/** `within` may cut the queues short, as the passes too leave those alone once a commit is full. */
function* expiredLimits(
  state: State,
  now: number,
  within: (queue: Iterable<Limit>) => Iterable<Limit>,
): Generator<Expired> {
  if (state.app.endedAt !== undefined) return;
  const isExpired = (limit: Limit): limit is Expired => (limit.dueAt ?? Infinity) <= now;
  const { roles } = state;
  for (const pass of PASSES) {
    if (!applies(pass, state)) continue;
    for (const { limits, queues } of pass.timers) {
      if (limits) for (const limit of limits(state, roles)) if (isExpired(limit)) yield limit;
      if (!queues) continue;
      for (const queue of queues(state, roles)) {
        for (const limit of within(queue)) {
          if (!isExpired(limit)) break;
          yield limit;
        }
      }
    }
  }
}
