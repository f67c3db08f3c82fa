// History from its oldest end, for a reader that follows an app. timeline.ts reads the other way.
import type { HistoryEntry } from '../../protocol/api.ts';
import { requireApp } from '../../state/index.ts';
import type { Store } from '../store.ts';
import { commitsAfter, historyOf, versionOf } from './commits.ts';
import { readHead } from './head.ts';

const PAGE_COMMITS = 200;

interface Query {
  after: number;
  limit: number;
  waitMs: number;
  signal?: AbortSignal;
}

/**
 * Returns the entries of the commits after a version, and waits if there are none. A page ends with
 * a whole commit, even past `limit`.
 */
export async function readHistory(
  store: Store,
  app: string,
  query: Query,
): Promise<HistoryEntry[]> {
  const { waitMs, signal, limit } = query;
  let { after } = query;
  const waiting = { waitMs, signal, recheckMs: store.recheckMs };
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
