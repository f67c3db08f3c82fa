// Keeps our own outages from counting against an app. While no sidecar reaches both the RM and the
// functions, no command is carried out and no news comes, so a time limit that passes proves nothing.
// `lifetime` and the deadlines of messages are orders by the wall clock, and run on.
import type { Draft } from '../model/draft.ts';
import { containers, hosts, instances } from '../model/indexes.ts';
import { HOST_LOST_AFTER_MS, PEER_PATIENCE_MS, STOP_OVERDUE_MS } from '../model/limits.ts';
import { nameOf } from '../model/names.ts';
import type { State } from '../model/state.ts';
import { timeoutOf } from '../queries/gang/holds.ts';
import { escalationDelay } from '../queries/gang/members.ts';
import { healthDeadline } from '../queries/up.ts';
import { rollDeadline } from './rolls.ts';
import { startDeadline } from './verdict.ts';
import { longestGraceGiven } from './wind-down.ts';

/** A time limit that has run out. */
interface Lapse {
  dueAt: number;
  /** The whole of the time that it allows. */
  spanMs: number;
  /** Lets it begin again at `from`, so that it runs out at `until`. */
  renew(draft: Draft, until: number, from: number): void;
}

/** Whether a review would act on a time limit, and so has to be told of the last outage. */
export function hasLapse(state: State, now: number): boolean {
  return state.exists && !lapsesOf(state, now).next().done;
}

/** Gives each limit that has run out its whole time again, if an outage fell within that time. */
export function forgiveOutage(draft: Draft): void {
  const { facts, now } = draft;
  // Nothing could be done in the time that the clock skipped either.
  const from = Math.max(facts.blindUntil ?? -Infinity, facts.leap?.to ?? -Infinity);
  if (from === -Infinity) return;
  const { writes } = draft;
  for (const { dueAt, spanMs, renew } of lapsesOf(draft, now, () => draft.full)) {
    if (from + spanMs > dueAt) renew(draft, from + spanMs, from);
  }
  // While the outage lasts they are renewed again and again, and status tells of it.
  if (draft.writes > writes && from <= now) {
    draft.note('outage', 'Time limits count from when the sidecar was back in touch.');
  }
}

/** `isFull` cuts short only those that the review too leaves alone once its commit is full. */
function* lapsesOf(state: State, now: number, isFull = () => false): Generator<Lapse> {
  if (state.app.endedAt !== undefined) return;
  const isDue = (at?: number): at is number => at !== undefined && at <= now;
  if (!state.active) {
    const { ending } = state.app;
    if (!ending || !isDue(ending.killAt)) return;
    return yield {
      dueAt: ending.killAt,
      spanMs: longestGraceGiven(state) + STOP_OVERDUE_MS,
      renew: (draft, killAt) => draft.patchApp({ ending: { ...ending, killAt } }),
    };
  }
  for (const limit of limitsOfRoles(state)) if (isDue(limit.dueAt)) yield limit as Lapse;
  for (const queue of queuesOf(state)) {
    for (const limit of queue) {
      if (!isDue(limit.dueAt) || isFull()) break;
      yield limit as Lapse;
    }
  }
}

/** It has no `dueAt` while it does not run. */
type Limit = Omit<Lapse, 'dueAt'> & { dueAt?: number };

function* limitsOfRoles(state: State): Generator<Limit> {
  const { gang, startTimeout = 0 } = state.spec;
  yield {
    dueAt: timeoutOf(state),
    spanMs: gang?.timeout ?? 0,
    renew: (draft, _, holdingAt) => draft.patch('gang', '', { holdingAt }),
  };
  for (const role of state.roles) {
    const { name, roll } = role;
    const spec = state.roleSpec(name);
    yield {
      dueAt: startDeadline(state, role),
      spanMs: startTimeout,
      renew: (draft, _, awaitedAt) => draft.patchApp({ awaitedAt }),
    };
    if (!spec) continue;
    yield {
      dueAt: healthDeadline(state, role),
      spanMs: spec.health?.for ?? 0,
      renew: (draft, _, unhealthyAt) => draft.patch('roles', name, { unhealthyAt }),
    };
    if (!roll) continue;
    yield {
      dueAt: rollDeadline(state, role),
      spanMs: spec.stop.drain + spec.stop.grace + spec.update.timeout,
      renew: (draft, deadline) => draft.patch('roles', name, { roll: { ...roll, deadline } }),
    };
  }
}

/** The limits of hosts, containers and instances. Each queue has the earliest first. */
function* queuesOf(state: State): Generator<Iterable<Limit>> {
  yield each(state.keys(hosts.fading()), (name) => ({
    dueAt: state.must('hosts', name).lostAt,
    spanMs: HOST_LOST_AFTER_MS,
    renew: (draft, lostAt) => draft.patch('hosts', name, { lostAt }),
  }));
  yield each(state.members(containers.hanging()), ({ id, restartAt, launch }) => ({
    dueAt: restartAt,
    spanMs: launch?.restartAfterMs ?? 0,
    renew: (draft, restartAt) => draft.patch('containers', id, { restartAt }),
  }));
  yield each(state.members(instances.expected()), (instance) => ({
    dueAt: instance.expectedUntil,
    spanMs: PEER_PATIENCE_MS,
    renew: (draft, expectedUntil) => draft.patch('instances', nameOf(instance), { expectedUntil }),
  }));
  for (const { name } of state.roles) {
    const spec = state.roleSpec(name);
    if (!spec) continue;
    yield each(state.members(instances.escalating(name)), ({ request, ...instance }) => ({
      dueAt: request?.escalateAt,
      spanMs: escalationDelay(state, name, spec) + 1,
      renew: (draft, escalateAt) =>
        draft.patch('instances', nameOf(instance), { request: { ...request!, escalateAt } }),
    }));
  }
}

function* each<T>(members: Iterable<T>, limitOf: (member: T) => Limit): Generator<Limit> {
  for (const member of members) yield limitOf(member);
}
