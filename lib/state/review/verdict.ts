// The rules by which a run as a whole comes up, succeeds or fails, other than by one ending.
import { isAhead } from '../../base/clock.ts';
import { formatDuration } from '../../spec/schema/units.ts';
import { isJob } from '../../spec/spec.ts';
import { endRun } from '../actions/run.ts';
import type { Draft } from '../model/draft.ts';
import { containers, instances } from '../model/indexes.ts';
import type { Role } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { isOnTrial } from '../queries/fallback.ts';
import { unreachedDownCount } from '../queries/rolls.ts';
import { haveSucceeded, healthDeadline, isSetUp, isUp, jobsAmong, upCount } from '../queries/up.ts';
import { waitsOf } from '../views/waits.ts';
import type { Pass, Timer } from './pass.ts';
import { earliest, isSkipped, putBack, specified } from './timers.ts';

declare module '../model/records.ts' {
  interface App {
    /** The time from which `startTimeout` counts, if an outage has made it begin again. */
    awaitedAt?: number;
  }
}

/** The run's `lifetime` and `startTimeout`, and each role's `health.for`. */
const deadlinesTimer: Timer = {
  due: (draft) => earliest(deadlinesOf(draft), ({ at }) => at),
  *limits(state, roles) {
    for (const role of roles) {
      yield {
        dueAt: startDeadline(state, role),
        spanMs: state.spec.startTimeout ?? 0,
        renew: (draft, _, awaitedAt) => draft.patchApp({ awaitedAt }),
      };
      const health = state.roleSpec(role.name)?.health;
      if (!health) continue;
      yield {
        dueAt: healthDeadline(state, role),
        spanMs: health.for,
        renew: (draft, _, unhealthyAt) => draft.patch('roles', role.name, { unhealthyAt }),
      };
    }
  },
  afterStepBack(draft) {
    // The start goes first, as the roles that share it are moved with it.
    if (draft.active) putBackStart(draft);
    for (const [role, { health }] of specified(draft)) {
      if (!health) continue;
      // The 1 ms keeps a role that was added later apart from a start that has just been moved.
      const spans = { unhealthyAt: health.after, sinceAt: 1 };
      draft.patch('roles', role.name, putBack(draft, role, spans));
    }
  },
  afterLeap(draft, leap) {
    const by = leap.to - leap.from;
    const { startedAt } = draft.app;
    const { lifetime } = draft.spec;
    if (draft.active && lifetime && isSkipped(leap, startedAt + lifetime)) {
      moveStart(draft, Math.min(startedAt + by, leap.to));
    }
    for (const [{ name, sinceAt, unhealthyAt }, { health }] of specified(draft)) {
      const warmAt = health && sinceAt + health.after;
      if (unhealthyAt === undefined || !isSkipped(leap, warmAt)) continue;
      draft.patch('roles', name, { unhealthyAt: Math.max(unhealthyAt, warmAt + by) });
    }
  },
};

/**
 * Notes which roles are up, and ends the run if its jobs have succeeded or a deadline has passed.
 */
export const verdictPass: Pass = { during: 'active', run: judge, timers: [deadlinesTimer] };

function judge(draft: Draft): void {
  for (const role of draft.roles) observe(draft, role);
  const { roles } = draft;
  const started = roles.some(({ name }) => draft.get('tallies', name)?.started);
  if (draft.app.state === 'pending' && (started || roles.every((role) => role.desired === 0))) {
    draft.patchApp({ state: 'running' });
  }

  // A job that succeeded as set-up must not end a service, whatever the spec has made of it since.
  const serves = !Object.values(draft.spec.roles).every(isJob);
  const work = roles.filter(({ name, wasSetUp }) => !isSetUp(draft, name) && !(wasSetUp && serves));
  if (haveSucceeded(draft, work)) {
    const names = jobsAmong(draft, work).map((role) => role.name);
    endRun(draft, 'succeeded', `Every instance of ${names.join(', ')} exited 0.`);
  }
  // The first ending stands, so work that succeeds at its deadline is a success.
  for (const deadline of deadlinesOf(draft)) {
    if (deadline.at <= draft.now) endRun(draft, deadline.outcome, deadline.explain());
  }
}

/** Records what deadlines count from: that the role has come up, and since when it is unhealthy. */
function observe(draft: Draft, role: Role): void {
  const health = draft.roleSpec(role.name)?.health;
  // What a failed update has taken down or cannot start counts against it, and it has paused for that.
  const failed = health && role.roll?.paused && isOnTrial(draft, role);
  const up = failed ? role.desired - unreachedDownCount(draft, role) : upCount(draft, role);
  const unhealthy = health && up * 100 < health.minPercent * role.desired;
  const setUp = draft.count(instances.succeeded(role.name)) > 0 && isSetUp(draft, role.name);
  draft.patch('roles', role.name, {
    cameUp: role.cameUp ?? (isUp(draft, role) || undefined),
    wasSetUp: role.wasSetUp ?? (setUp || undefined),
    unhealthyAt: unhealthy ? (role.unhealthyAt ?? draft.now) : undefined,
  });
}

/** A time at which the run ends. Its words cost much to find, so they are asked for only then. */
interface Deadline {
  at: number;
  outcome: 'failed' | 'stopped';
  explain(): string;
}

/** When `startTimeout` will fail the app. A role that an update adds later is not part of the start. */
function startDeadline({ app, spec }: State, role: Role): number | undefined {
  if (!spec.startTimeout || role.cameUp || role.sinceAt !== app.startedAt) return undefined;
  return (app.awaitedAt ?? app.startedAt) + spec.startTimeout;
}

/** The times at which the run ends, unless something changes first. */
function* deadlinesOf(state: State): Generator<Deadline> {
  const { startedAt } = state.app;
  const { lifetime, startTimeout } = state.spec;
  if (lifetime) {
    const cut = jobsAmong(state, state.roles)
      // A set-up job that runs for an update is that update's affair.
      .filter((role) => !(isSetUp(state, role.name) && (role.wasSetUp || role.roll?.adds)))
      .filter(({ name, desired }) => state.count(instances.succeeded(name)) < desired)
      .map(({ name }) => name);
    const early = cut.length > 0 ? `, and role ${cut.join(' and ')} had not finished` : '';
    const explain = (): string => `Its lifetime of ${formatDuration(lifetime)} is over${early}.`;
    yield { at: startedAt + lifetime, outcome: early ? 'failed' : 'stopped', explain };
  }
  for (const role of state.roles) {
    const shortfall = (): string => {
      const waits = waitsOf(state, role).filter((wait) => wait.kind !== 'health');
      const ready = state.count(containers.ready(role.name));
      return [`${ready} of ${role.desired} are ready.`, ...waits.map((w) => w.text)].join(' ');
    };
    const startBy = startDeadline(state, role);
    if (startTimeout && startBy !== undefined) {
      const limit = formatDuration(startTimeout);
      const explain = (): string =>
        `Role ${role.name} was not ready within the startTimeout of ${limit}: ${shortfall()}`;
      yield { at: startBy, outcome: 'failed', explain };
    }
    const health = state.roleSpec(role.name)?.health;
    const at = healthDeadline(state, role);
    if (health && at !== undefined) {
      const explain = (): string =>
        `Role ${role.name} stayed under its health.minPercent of ${health.minPercent}% for ` +
        `${formatDuration(health.for)}: ${shortfall()}`;
      yield { at, outcome: 'failed', explain };
    }
  }
}

function putBackStart(draft: Draft): void {
  draft.patchApp({ awaitedAt: putBack(draft, draft.app, { awaitedAt: 0 }).awaitedAt });
  // Users read the run's start too, so it is moved only where a deadline hangs on it.
  const starting = draft.roles.some((role) => startDeadline(draft, role) !== undefined);
  if ((starting || draft.spec.lifetime) && isAhead(draft.app.startedAt, draft.now)) {
    moveStart(draft, draft.now);
  }
}

/** Moves the run's start. The roles that it began with are known by sharing that, so theirs move too. */
function moveStart(draft: Draft, startedAt: number): void {
  for (const { name, sinceAt } of draft.roles) {
    if (sinceAt === draft.app.startedAt) draft.patch('roles', name, { sinceAt: startedAt });
  }
  draft.patchApp({ startedAt });
}
