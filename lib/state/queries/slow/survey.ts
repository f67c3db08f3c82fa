// One pass over a role, for its check: whom to judge, and how far the role has got.
import type { RoleProgress } from '../../../protocol/api.ts';
import type { SlowSpec } from '../../../spec/spec.ts';
import { instances } from '../../model/indexes.ts';
import { asBound } from '../../model/invariants.ts';
import { OUTAGE_WINDOWS } from '../../model/limits.ts';
import type { Container, Instance, Pace, Watch } from '../../model/records.ts';
import { figure } from '../../model/slow/policies.ts';
import type { WorkerMetrics } from '../../model/slow/policy.ts';
import type { StateAt } from '../../model/state.ts';
import { gangInPhase, gangWith } from '../gang/members.ts';
import { containerOf } from '../links.ts';

/** A worker that a check may judge. */
export interface Subject {
  instance: Instance;
  container: Container;
  metrics: WorkerMetrics;
  /** It has finished a window since the last check. */
  fresh: boolean;
  /** It has reported since the last check. */
  heard: boolean;
}

/** What one check sees of a role's workers. */
export interface Survey {
  /** By instance. */
  subjects: Map<string, Subject>;
  /** Replacements of slow workers that have yet to do any better. */
  unproven: [Instance, Container][];
  hearingAt?: number;
  progress?: RoleProgress;
}

/** Collects the metrics of a role's workers, and sums up its progress. */
export function survey(state: StateAt, role: string, watch: Watch, settings: SlowSpec): Survey {
  const { now } = state;
  const { checkedIn = 0, checkedAt = 0 } = watch;
  const reporting: [Instance, Container][] = [];
  let [finished, finishedUnits] = [0, 0];
  for (const instance of state.members(instances.wanted(role))) {
    const container = containerOf(state, instance);
    if (container?.progress && container.state === 'running') reporting.push([instance, container]);
    if (instance.done !== 'succeeded' || instance.units === undefined) continue;
    finished += 1;
    finishedUnits += instance.units;
  }

  // Silence is the worker's own only while its peers get through, check after check.
  const isHeard = ({ progress }: Container): boolean => (progress?.at ?? 0) > checkedAt;
  const working = reporting.filter(([, container]) => hasWork(container));
  const heard = working.filter(([, container]) => isHeard(container));
  const unbroken = now - checkedAt <= 2 * settings.window;
  const excused = gangInPhase(state, role);
  const audible = !excused && 2 * heard.length >= working.length;
  const hearingAt = audible ? (unbroken && watch.hearingAt) || now : undefined;
  const gangStillMs = gangWith(state, role) ? leastStill(heard) : 0;

  const subjects = new Map<string, Subject>();
  for (const [instance, container] of excused ? [] : working) {
    const { progress, pace, host, instance: name } = asBound(container);
    if (!progress || !pace || progress.phase || now < warmAt(pace, settings)) continue;
    const { units, busyMs, total, at } = progress;
    const outage = OUTAGE_WINDOWS * settings.window;
    const silence = now - Math.max(at, hearingAt ?? now, warmAt(pace, settings));
    const recent = now - at <= outage;
    // A member that is silent while the rest stand still is likely the one that they wait for.
    const sharedMs = now - at > 2 * settings.window ? gangStillMs : 0;
    const silentMs = Math.max(sharedMs, silence > outage + settings.window ? silence : 0);
    const metrics: WorkerMetrics = {
      ...{ instance: name, host, attempt: instance.attempt, units, busyMs, total },
      rate: recent ? pace.rate : undefined,
      stillMs: Math.max(recent ? pace.stillMs : 0, silentMs),
    };
    // What was reported before an outage says nothing of now.
    if (!recent && !silentMs) continue;
    const fresh = recent && (pace.ratedIn ?? 0) > checkedIn;
    subjects.set(name, { instance, container, metrics, fresh, heard: isHeard(container) });
  }

  const containers = reporting.map(([, container]) => container);
  const stalled = (container: Container): boolean =>
    (subjects.get(asBound(container).instance)?.metrics.stillMs ?? 0) >= settings.stallAfter;
  const progress = sumUp(containers, stalled, finishedUnits);
  const count = containers.length + finished;
  return {
    subjects,
    unproven: working.filter(([{ slow }]) => slow?.share !== undefined),
    hearingAt,
    progress: count > 0 ? { reporting: count, ...progress, at: now } : undefined,
  };
}

function leastStill(workers: [Instance, Container][]): number {
  const least = workers.reduce((ms, [, { pace }]) => Math.min(ms, pace?.stillMs ?? 0), Infinity);
  return workers.length > 0 ? least : 0;
}

function hasWork({ progress }: Container): boolean {
  return (progress?.units ?? 0) < (progress?.total ?? Infinity);
}

/** A role is done when its last worker is. */
function sumUp(
  containers: Container[],
  stalled: (container: Container) => boolean,
  finishedUnits: number,
): Omit<RoleProgress, 'reporting' | 'at'> {
  let [units, total, rate, timeLeftMs] = [finishedUnits, finishedUnits, 0, 0];
  for (const container of containers) {
    const { units: done = 0, total: all = Infinity } = container.progress ?? {};
    units += done;
    total += all;
    if (!hasWork(container)) continue;
    const own = stalled(container) ? 0 : (container.pace?.wallRate ?? 0);
    rate += own;
    timeLeftMs = Math.max(timeLeftMs, (1000 * (all - done)) / own);
  }
  const finite = (value: number): number | undefined => (value < Infinity ? value : undefined);
  return {
    units,
    total: finite(total),
    rate: figure(rate),
    timeLeftMs: finite(Math.round(timeLeftMs)),
  };
}

/** Returns the time at which a worker's warm-up ends. */
export function warmAt({ startedAt }: Pick<Pace, 'startedAt'>, { warmup }: SlowSpec): number {
  return startedAt + warmup;
}
