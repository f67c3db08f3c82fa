// Puts timers right when the clock has stepped, since the state holds dates. After a step back, a
// timer that lies too far ahead starts again, so each kind of stored time that a decision reads has a
// line here. A step forward is an outage to the time limits of `outages.ts`, and the other timers that
// must not fire early are carried over it here. The pass keeps nothing, so it may be repeated or cut short.
import { isAhead } from '../../base/clock.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import { backoffAfter } from '../actions/failures.ts';
import type { Draft, TimeFacts } from '../model/draft.ts';
import {
  containers,
  type Group,
  hosts,
  hostUses,
  instances,
  messages,
  strikes,
  tableOf,
} from '../model/indexes.ts';
import {
  AMNESTY_MS,
  GANG_RETRY_MS,
  HOST_LOST_AFTER_MS,
  PEER_PATIENCE_MS,
  STOP_OVERDUE_MS,
} from '../model/limits.ts';
import type { Role, Table, Tables } from '../model/records.ts';
import type { Step } from '../model/step.ts';
import { escalationDelay } from '../queries/gang/members.ts';
import { tallyOf } from '../queries/tally.ts';
import { nameLastTimer } from './markers.ts';
import { patienceOf } from './slow-workers.ts';
import { startDeadline } from './verdict.ts';
import { longestGraceGiven } from './wind-down.ts';

/** A tick for an app whose timer marker was written ahead. A new marker takes that one's place. */
export const renewTimer: Step<void> = (draft) => {
  if (draft.exists) draft.delete('markers', 'timer');
  else if (draft.get('markers', 'timer')) nameLastTimer(draft);
  return { result: undefined };
};

/** It comes before a step, which would mix new times with those that show what has happened. */
export function followClock(draft: Draft): void {
  const { confirmed, leap } = draft.facts;
  if (!(confirmed || leap) || !draft.exists || draft.app.endedAt !== undefined) return;
  const { writes } = draft;
  if (leap) carryOver(draft, leap);
  if (confirmed) {
    // The few rows come first, as the rest may fill the commit.
    refitRun(draft);
    for (const [role, spec] of specified(draft)) refitRole(draft, role, spec);
    refitMany(draft);
  }
  if (draft.writes === writes) return;
  const text = 'The clock has stepped, so the timers that were running are set again.';
  draft.actFor(undefined, () => draft.note('clock', text));
}

/** A time that the clock has skipped moves by the whole leap, and so keeps what it had left. */
function carryOver(draft: Draft, { from, to }: NonNullable<TimeFacts['leap']>): void {
  const skipped = (at?: number): at is number => at !== undefined && from < at && at <= to;
  const by = to - from;
  const { startedAt } = draft.app;
  const { lifetime } = draft.spec;
  if (draft.active && lifetime && skipped(startedAt + lifetime)) {
    moveStart(draft, Math.min(startedAt + by, to));
  }
  const paced = <T extends { calmAt?: number } | undefined>(pacing: T): T =>
    skipped(pacing?.calmAt) ? { ...pacing, calmAt: pacing.calmAt + by } : pacing;
  for (const [role, { health }] of specified(draft)) {
    let { unhealthyAt } = role;
    const warmAt = health && role.sinceAt + health.after;
    if (unhealthyAt !== undefined && skipped(warmAt)) {
      unhealthyAt = Math.max(unhealthyAt, warmAt + by);
    }
    const [roll, following] = [paced(role.roll), paced(role.following)];
    draft.patch('roles', role.name, { unhealthyAt, roll, following });
  }
  for (const [, key] of draft.budgeted(draft.entries(messages.pending()))) {
    const { sentAt, deadline } = draft.must('messages', key);
    if (deadline > to) break;
    if (skipped(deadline)) {
      draft.patch('messages', key, { sentAt: sentAt + by, deadline: deadline + by });
    }
  }
}

/** By field, how far after its writing a time may lie. That is 0 for the time of a past event. */
type Spans<T> = { [K in keyof NonNullable<T>]?: number };

/** A record that needs no change is returned itself, which makes its patch free. */
function putBack<T extends object | undefined>(draft: Draft, record: T, spans: Spans<T>): T {
  for (const name in spans) {
    const at = record?.[name as never] as number | undefined;
    const span = spans[name] ?? 0;
    if (at && isAhead(at - span, draft.now)) record = { ...record, [name]: draft.now + span };
  }
  return record;
}

function* specified(draft: Draft): Generator<[Role, RoleSpec]> {
  for (const role of draft.roles) {
    const spec = draft.roleSpec(role.name);
    if (spec) yield [role, spec];
  }
}

const stopMs = ({ stop }: RoleSpec): number => stop.drain + stop.grace;

function refitRun(draft: Draft): void {
  const { ending, amnesty } = draft.app;
  const specs = Object.values(draft.spec.roles);
  const overdueMs = Math.max(0, ...specs.map(stopMs)) + STOP_OVERDUE_MS;
  if (putBack(draft, ending, { killAt: overdueMs }) !== ending) {
    // A container of an older spec may have longer, which it takes a pass over them all to learn.
    const killAt = Math.max(overdueMs, longestGraceGiven(draft) + STOP_OVERDUE_MS);
    draft.patchApp({ ending: putBack(draft, ending, { killAt }) });
  }
  if (amnesty) {
    const spell = putBack(draft, amnesty.spell, { until: AMNESTY_MS, forAt: 0 });
    const fitted = putBack(draft, amnesty, { barredAt: 0 });
    draft.patchApp({ amnesty: spell === amnesty.spell ? fitted : { ...fitted, spell } });
  }

  const gang = draft.get('gang', '');
  if (gang) {
    const backoffs = specs.map((spec) => backoffAfter(spec, gang.shortLives ?? 0));
    const spans = { holdingAt: 0, retryAt: Math.max(GANG_RETRY_MS, ...backoffs) };
    draft.patch('gang', '', putBack(draft, gang, spans));
  }

  if (!draft.active) return;
  draft.patchApp({ awaitedAt: putBack(draft, draft.app, { awaitedAt: 0 }).awaitedAt });
  // Users read the run's start too, so it is moved only where a deadline hangs on it.
  const starting = draft.roles.some((role) => startDeadline(draft, role) !== undefined);
  if ((starting || draft.spec.lifetime) && isAhead(draft.app.startedAt, draft.now)) {
    moveStart(draft, draft.now);
  }
}

/** The roles that the run began with are known by having its start as theirs. */
function moveStart(draft: Draft, startedAt: number): void {
  for (const { name, sinceAt } of draft.roles) {
    if (sinceAt === draft.app.startedAt) draft.patch('roles', name, { sinceAt: startedAt });
  }
  draft.patchApp({ startedAt });
}

function refitRole(draft: Draft, role: Role, spec: RoleSpec): void {
  const { update, health } = spec;
  const calmAt = update.minReady;
  draft.patch('roles', role.name, {
    // The 1 ms keeps a role that was added later apart from a start that has just been moved.
    ...(health && putBack(draft, role, { unhealthyAt: health.after, sinceAt: 1 })),
    roll: putBack(draft, role.roll, { calmAt, deadline: stopMs(spec) + update.timeout }),
    following: putBack(draft, role.following, { calmAt, sinceAt: 0 }),
  });
}

function refitMany(draft: Draft): void {
  walk(draft, hosts.fading(), (host) => putBack(draft, host, { lostAt: HOST_LOST_AFTER_MS }));
  walk(draft, containers.hanging(), (container) =>
    putBack(draft, container, { restartAt: container.launch?.restartAfterMs }),
  );
  walk(draft, messages.pending(), (message) =>
    putBack(draft, message, { sentAt: 0, deadline: message.deadline - message.sentAt }),
  );
  walk(draft, instances.unmet(), (instance) => putBack(draft, instance, { unmetAt: 0 }));
  walk(draft, instances.expected(), (instance) =>
    putBack(draft, instance, { expectedUntil: PEER_PATIENCE_MS }),
  );
  walk(draft, instances.shunning(), ({ role, shuns }) => {
    const spec = draft.roleSpec(role);
    return { shuns: putBack(draft, shuns, { until: spec && stopMs(spec) + patienceOf(spec) }) };
  });
  walk(draft, hostUses.all(), (use) => putBack(draft, use, { lastUsedAt: 0, succeededAt: 0 }));
  walk(draft, strikes.exceeded(), ({ times }) =>
    times.some((time) => isAhead(time, draft.now))
      ? { times: times.map((time) => Math.min(time, draft.now)) }
      : {},
  );

  for (const [{ name }, spec] of specified(draft)) {
    const escalateAt = escalationDelay(draft, name, spec);
    walk(draft, instances.escalating(name), ({ request }) => ({
      request: putBack(draft, request, { askedAt: 0, escalateAt }),
    }));
    walk(draft, instances.backingOff(name), (instance) =>
      putBack(draft, instance, { backoffUntil: backoffAfter(spec, instance.shortLives ?? 0) }),
    );
    walk(draft, containers.ready(name), (container) => putBack(draft, container, { readyAt: 0 }));
    refitFailures(draft, name);
    refitProgress(draft, name, spec);
  }
}

/** A group is in order of its time, so it is read from the latest until one needs no change. */
function walk<T extends Table>(
  draft: Draft,
  group: Group<T>,
  refit: (record: Tables[T]) => Partial<Tables[T]> & object,
): void {
  const table = tableOf(group);
  for (const [, key] of draft.budgeted(draft.entries(group, { reverse: true }))) {
    const { writes } = draft;
    draft.patch(table, key, refit(draft.must(table, key)));
    if (draft.writes === writes) return;
  }
}

/** Each failure is dated no earlier than the last, so none would leave the window. */
function refitFailures(draft: Draft, role: string): void {
  const timeOf = (number: number): number => draft.get('failures', `${role} ${number}`) ?? 0;
  const { charged } = tallyOf(draft, role);
  let first = charged + 1;
  while (isAhead(timeOf(first - 1), draft.now)) first--;
  // The oldest go first, so that the last still shows it if the commit fills up.
  for (let number = first; number <= charged && !draft.full; number++) {
    draft.put('failures', `${role} ${number}`, Math.max(draft.now, timeOf(first - 1)));
  }
}

/** No report would be worth a commit, and no worker would ever seem silent. */
function refitProgress(draft: Draft, role: string, { slow }: RoleSpec): void {
  const watch = draft.get('watches', role);
  const spans = { checkedAt: 0, hearingAt: 0, actedAt: 0, dueAt: slow.window };
  const fitted = putBack(draft, watch, spans);
  if (!fitted || fitted === watch) return;
  for (const container of draft.budgeted(draft.members(containers.inState(role, 'running')))) {
    const progress = putBack(draft, container.progress, { at: 0 });
    if (progress === container.progress) continue;
    draft.patch('containers', container.id, { progress, pace: undefined });
  }
  if (!draft.full) draft.put('watches', role, fitted);
}
