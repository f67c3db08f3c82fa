// Turns a worker's running totals into what the checks judge: a rate per window, and time stood still.
import { isAhead } from '../../base/clock.ts';
import type { EventOf } from '../../protocol/rm.ts';
import type { SlowSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { asBound } from '../model/invariants.ts';
import { OUTAGE_WINDOWS, PROGRESS_WINDOW_MS } from '../model/limits.ts';
import type { Container, Pace } from '../model/records.ts';
import { gangInPhase } from '../queries/gang/members.ts';
import { warmAt } from '../queries/slow/survey.ts';

type Report = EventOf<'progress'>;

/** Batches come once a window, give or take, and one that is a little early must still close it. */
const WHOLE_WINDOW = 0.75;

/** The share of a window for which a check waits for the rest of a round of reports. */
const GATHERING = 0.1;

/** Records a worker's report of progress. Returns the reason, if the report is refused. */
export function onProgress(draft: Draft, container: Container, report: Report): string | undefined {
  const { id, role, progress: last } = container;
  if (container.endedIn !== undefined || role === undefined) {
    return `${id} is not the current attempt of any instance.`;
  }
  const settings = draft.roleSpec(role)?.slow;
  if (!settings || isLate(draft, container, report, settings.window)) return undefined;
  if (last && !isWorthACommit(draft, container, report, settings.window)) return undefined;

  const { units, busyMs, total, saved, phase } = report;
  draft.patch('containers', id, {
    progress: { units, busyMs, total, saved, phase: phase || undefined, at: draft.now },
    pace: paceAfter(draft, container, report, settings),
  });
  scheduleCheck(draft, role);
  return undefined;
}

/**
 * Sets the time of the role's next slow check. Only progress sets this timer, so a role that
 * reports none costs nothing.
 */
export function scheduleCheck(draft: Draft, role: string): void {
  const watch = draft.get('watches', role) ?? { dueAt: 0, suspects: {}, verdicts: [] };
  const window = draft.roleSpec(role)?.slow.window;
  // One that is further off than this was set under a longer window.
  if (!window || (watch.pending && watch.dueAt <= draft.now + 2 * window)) return;
  const afterLast = Math.min(watch.dueAt, draft.now) + window;
  const dueAt = Math.max(draft.now + Math.ceil(window * GATHERING), afterLast);
  draft.put('watches', role, { ...watch, dueAt, pending: true });
}

/** Lower totals with a newer stamp are no late report: the worker has begun to count again. */
function isLate({ now }: Draft, container: Container, report: Report, window: number): boolean {
  const { progress: last, pace } = container;
  const { units, busyMs, at } = report;
  if (!last) return false;
  const further = units > last.units || busyMs > last.busyMs;
  const back = units < last.units || busyMs < last.busyMs;
  // With no stamp, it must be believed before the worker seems to have gone silent.
  if (at === undefined || !pace) return back && !further && now - last.at <= 2 * window;
  // After a stamp from a clock that was ahead, a worker that stands still would seem silent.
  if (isAhead(pace.reportedAt, at)) return false;
  return at <= pace.reportedAt && (back || !further);
}

function isWorthACommit({ now }: Draft, live: Container, report: Report, window: number): boolean {
  const { progress: last, pace } = live;
  const age = now - (last?.at ?? 0);
  // A backlog comes in one call, and its newest report is the one to keep.
  if (age === 0 || age >= Math.min(PROGRESS_WINDOW_MS, window * WHOLE_WINDOW)) return true;
  // These two clear the worker, so no check may miss them.
  if (report.phase && !pace?.mark.excused) return true;
  return !!pace?.stillMs && report.units !== last?.units;
}

function paceAfter(draft: Draft, container: Container, report: Report, settings: SlowSpec): Pace {
  const { now } = draft;
  const { progress: last, pace } = container;
  const { units, busyMs, at: reportedAt = now } = report;
  const startedAt = pace?.startedAt ?? now - Math.max(0, reportedAt - (container.startedAt ?? 0));
  const warm = warmAt({ startedAt }, settings);
  const phased = !!report.phase || gangInPhase(draft, asBound(container).role);
  const excused = phased || now < warm || undefined;
  const here = { units, busyMs, reportedAt, at: now, excused };
  if (!last || !pace || units < last.units || busyMs < last.busyMs) {
    return { startedAt, mark: here, reportedAt, stillMs: 0 };
  }

  const gap = now - last.at;
  const watched = !excused && !last.phase && gap <= OUTAGE_WINDOWS * settings.window;
  const since = Math.max(last.at, warm);
  const waited = Math.max(0, Math.min(now - since, reportedAt - pace.reportedAt));
  const stillMs = watched && units === last.units ? pace.stillMs + waited : 0;

  const { mark } = pace;
  const next = { ...pace, reportedAt, stillMs };
  const [done, busy] = [units - mark.units, busyMs - mark.busyMs];
  // A step may take longer than a window. The window then lasts until it is done.
  const open = done === 0 || now - mark.at < settings.window * WHOLE_WINDOW;
  if (open && !excused && !mark.excused) return next;
  if (open) return { ...next, mark: here };
  const wall = reportedAt - mark.reportedAt;
  const judged = !excused && !mark.excused && busy >= 1;
  return {
    ...next,
    mark: here,
    wallRate: wall >= 1 ? (1000 * done) / wall : pace.wallRate,
    ...(judged && { rate: (1000 * done) / busy, ratedIn: draft.version }),
  };
}
