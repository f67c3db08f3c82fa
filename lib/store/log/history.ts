// Reads an app's history from its commits: forwards for a reader that follows the app, and backwards,
// in pages of an exact size, for a timeline.
import type { HistoryEntry } from '../../protocol/api.ts';
import type { TimelineEntry, TimelinePage } from '../../protocol/overview.ts';
import { requireApp, type State } from '../../state/index.ts';
import type { Store } from '../store.ts';
import type { Table } from '../table.ts';
import { commitsAfter, historyOf, versionOf } from './commits.ts';
import type { Commit } from './confirmed.ts';
import { readHead } from './head.ts';

const PAGE_COMMITS = 200;

/**
 * Returns the entries of the commits after a version, and waits if there are none. A page ends with
 * a whole commit, even past `limit`.
 */
export async function readHistory(
  store: Store,
  app: string,
  { after, limit, ...wait }: { after: number; limit: number; waitMs: number; signal?: AbortSignal },
): Promise<HistoryEntry[]> {
  const waiting = { ...wait, recheckMs: store.recheckMs };
  const { entries } = await store.notifier.watch([`app ${app}`], waiting, async () => {
    const state = await store.read(app);
    requireApp(state, app);
    // Earlier commits belong to a destroyed app of the same name.
    after = Math.max(after, state.app.createdIn - 1);
    const entries =
      after < state.version ? await between(store, app, after, state.version, limit) : [];
    after = Math.max(after, state.version);
    return { found: entries.length > 0, entries };
  });
  return entries;
}

/** Every commit up to `last` is known to have landed, so only a trim can leave a gap. */
async function between(
  { table, clock }: Store,
  app: string,
  after: number,
  last: number,
  limit: number,
): Promise<HistoryEntry[]> {
  const entries: HistoryEntry[] = [];
  for await (const commit of commitsAfter(table, app, after, PAGE_COMMITS)) {
    if (versionOf(commit) > last || entries.length >= limit) break;
    entries.push(...historyOf(commit));
  }
  const { floor } = await readHead(table, app);
  if (floor <= after) return entries;
  const kept = entries.filter(({ version }) => version > floor);
  const text = `History up to version ${floor} has been trimmed.`;
  return [{ version: floor, at: kept[0]?.at ?? clock.now(), kind: 'trimmed', text }, ...kept];
}

/**
 * The form of a page's cursor, `version.index`, where the index is an entry's place in its commit.
 */
export const TIMELINE_CURSOR = /^\d{1,15}\.\d{1,9}$/;

/** The log is read forwards, so a window of commits is read whole. One commit may fill a page. */
const FIRST_WINDOW = 2;
const MAX_WINDOW = 64;

/** A search that has read this much gives what it has, and says where to go on. */
const MAX_COMMITS = 1_000;
const MAX_ENTRIES = 50_000;

interface TimelineQuery {
  before?: string;
  since: number;
  limit: number;
  instance?: string;
  omit: string[];
}

/**
 * Returns one page of history, newest first. A page that took too many reads ends early, with a
 * cursor.
 */
export async function readTimeline(
  table: Table,
  { app, version }: State,
  { before, since, limit, instance, omit }: TimelineQuery,
): Promise<TimelinePage> {
  const [top = version, topIndex = Infinity] = before?.split('.').map(Number) ?? [];
  // Earlier commits belong to a destroyed app of the same name.
  const bottom = Math.max(since, app.createdIn - 1);
  const timeline: TimelineEntry[] = [];
  let [last, commitsRead, entriesRead] = [Math.min(top, version), 0, 0];

  for (let size = FIRST_WINDOW; last > bottom; size = Math.min(2 * size, MAX_WINDOW)) {
    if (commitsRead >= MAX_COMMITS || entriesRead >= MAX_ENTRIES) {
      return { timeline, version, next: `${last + 1}.0` };
    }
    const after = Math.max(bottom, last - size);
    const commits = await commitsIn(table, app.name, after, last);
    // Read after the commits, since only then does it show that none of them is a stray.
    const { floor } = await readHead(table, app.name);
    for (const commit of commits.filter((each) => versionOf(each) > floor).reverse()) {
      const entries = entriesOf(commit).slice(0, versionOf(commit) === top ? topIndex : undefined);
      entriesRead += entries.length;
      for (const entry of entries.reverse()) {
        if (omit.includes(entry.kind) || (instance && entry.instance !== instance)) continue;
        if (timeline.length === limit) return { timeline, version, next: timeline.at(-1)?.id };
        timeline.push(entry);
      }
    }
    // Above the floor, only a restore's leap leaves versions out, and too many to walk.
    if (floor >= after || commits.length === 0) break;
    commitsRead += last - after;
    last = after;
  }
  return { timeline, version };
}

async function commitsIn(
  table: Table,
  app: string,
  after: number,
  last: number,
): Promise<Commit[]> {
  const commits: Commit[] = [];
  for await (const commit of commitsAfter(table, app, after, last - after)) {
    if (versionOf(commit) <= last) commits.push(commit);
    if (versionOf(commit) >= last) break;
  }
  return commits;
}

function entriesOf(commit: Commit): TimelineEntry[] {
  return historyOf(commit).map((entry, i) => ({ id: `${entry.version}.${i}`, ...entry }));
}
