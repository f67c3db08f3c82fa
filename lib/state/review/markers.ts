// Decides which markers an app needs. A marker is an item in the store by which ticks, polls and
// lists find the app without reading every app. The state names each, and the store writes it
// before the commit that names it.
import type { Draft } from '../model/draft.ts';
import { COMMIT_RETENTION_MS } from '../model/limits.ts';
import type { MarkerKind } from '../model/records.ts';
import { hasUntakenCommands } from '../views/commands.ts';
import { applies } from './pass.ts';
import { PASSES } from './passes.ts';

/**
 * Names the markers that the draft's state needs, and drops the others. It has to be the last thing
 * done to a draft, or a later write could start a timer that nothing wakes the app for.
 */
export function nameMarkers(draft: Draft): void {
  const app = draft.exists ? draft.app : undefined;
  const watched = app && !app.rmEnded;
  const calling = watched && (hasUntakenCommands(draft) || app.noticeIn !== undefined);
  name(draft, 'app', app !== undefined);
  name(draft, 'run', watched, app?.cluster);
  name(draft, 'commands', calling, app?.cluster);

  // eslint-disable-next-line no-restricted-properties -- What a full commit left out is due at once.
  const dueAt = draft.full ? draft.now : app && nextDue(draft);
  const named = draft.get('markers', 'timer')?.dueAt ?? -Infinity;
  // A timer that comes too early is left set: a busy app would otherwise rewrite it at every step. But
  // an app with no timer left drops it now, which saves the commit that the tick would make.
  const wanted = !app || named <= (dueAt ?? -Infinity);
  if (wanted && named > draft.now) return;
  if (dueAt === undefined) draft.delete('markers', 'timer');
  else draft.put('markers', 'timer', { writtenIn: draft.version, dueAt: Math.ceil(dueAt) });
}

/** A destroyed app has one tick more, which trims its commits once they are old enough. */
export function nameLastTimer(draft: Draft): void {
  const dueAt = draft.now + COMMIT_RETENTION_MS + 1;
  draft.put('markers', 'timer', { writtenIn: draft.version, dueAt });
}

/** Keeps a marker that is right, so that the store has nothing to write for it. */
function name(draft: Draft, kind: MarkerKind, needed?: boolean, cluster?: string): void {
  const named = draft.get('markers', kind);
  if (!needed) return draft.delete('markers', kind);
  if (named && named.cluster === cluster) return;
  draft.put('markers', kind, { writtenIn: draft.version, cluster });
}

/** The earliest time at which a review would do something though nothing else has happened. */
function nextDue(draft: Draft): number | undefined {
  if (draft.app.endedAt !== undefined) return undefined;
  const { roles } = draft;
  let due = Infinity;
  for (const pass of PASSES) {
    if (!applies(pass, draft)) continue;
    for (const timer of pass.timers) due = Math.min(due, timer.due(draft, roles) ?? Infinity);
  }
  return due === Infinity ? undefined : due;
}
