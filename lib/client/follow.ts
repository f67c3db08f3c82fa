// Follows a run, by reading its status and then long-polling its history for the next change.
import { pause, systemClock } from '../base/clock.ts';
import type { Endpoint, HistoryEntry, Status } from '../protocol/api.ts';
import { isProblem, Problem } from '../protocol/problem.ts';
import type { CallOptions } from './options.ts';
import type { Ending, Look, Run } from './run.ts';

/** Kept short, as some changes, such as progress, write no history and so do not end a poll. */
const LONG_POLL_MS = 2_000;

/** The least time between two reads. A busy app commits far more often than anyone can read. */
const MIN_GAP_MS = 150;

/** What `Controller.watch` yields. */
export interface Update {
  /** The status. The last update has none if another run has begun. */
  status?: Status;
  /** How the run went. Only the last update has it. */
  ending?: Ending;
  /** The entries that led to this status since the update before. */
  history: HistoryEntry[];
}

/**
 * Throws unless a version is whole. Nothing compares as later than NaN, so every entry would be
 * silently skipped.
 */
export function checkVersion(name: string, version: number | undefined): void {
  if (version === undefined || Number.isInteger(version)) return;
  throw new Problem('bad-request', `${name} must be a version, which is a whole number.`);
}

/** Looks at the run now, and again whenever it may have changed, up to its end. */
export async function* looks(run: Run, options: CallOptions): AsyncGenerator<Look> {
  for (;;) {
    const look = await run.look(options);
    const lookedAt = performance.now();
    yield look;
    if (look.ending) return;
    await run.client.history(
      run.app,
      { after: look.version, waitMs: LONG_POLL_MS, limit: 1 },
      options,
    );
    await pause(systemClock, lookedAt + MIN_GAP_MS - performance.now(), options.signal);
  }
}

/** Yields a run's updates. With `after`, they have each entry of history past that version once. */
export async function* updates(
  run: Run,
  after: number | undefined,
  options: CallOptions,
): AsyncGenerator<Update> {
  for await (const { status, ending, version } of looks(run, options)) {
    let history: HistoryEntry[] = [];
    if (after !== undefined && after < version) {
      history = await entriesBetween(run, after, version, options);
      after = version;
      // If the app was destroyed and made again meanwhile, entries were missing. This then throws.
      if (ending) await run.record(options);
    }
    yield { status, ending, history };
  }
}

/**
 * Reads history up to the version `last`. Later entries are left for the next update, so that
 * entries and status always agree.
 */
async function entriesBetween(
  { client, app }: Run,
  after: number,
  last: number,
  options: CallOptions,
): Promise<HistoryEntry[]> {
  const pages: HistoryEntry[][] = [];
  while (after < last) {
    const { history, next } = await client.history(app, { after }, options);
    pages.push(
      history
        // A trim that reaches past `last` has still taken entries from before it.
        .filter(({ version, kind }) => version <= last || kind === 'trimmed')
        .map((entry) => ({ ...entry, version: Math.min(entry.version, last) })),
    );
    if (next === undefined) break;
    after = Number(next);
  }
  return pages.flat();
}

/**
 * Yields the ready endpoints, now and after each change. The set is empty once the run has ended.
 */
export async function* endpointSets(
  run: Run,
  role: string | undefined,
  options: CallOptions,
): AsyncGenerator<Endpoint[]> {
  const read = async (): Promise<Endpoint[]> => {
    try {
      return (await run.own(run.client.all(run.app, 'endpoints', { role }, options), options))[0];
    } catch (error) {
      if (isProblem(error, 'wrong-run')) return [];
      throw error;
    }
  };
  let readAt: number | undefined;
  let given: string | undefined;
  for await (const { ending, version } of looks(run, options)) {
    if (version === readAt && !ending) continue;
    readAt = version;
    const endpoints = ending ? [] : await read();
    const text = JSON.stringify(endpoints);
    if (text !== given) yield endpoints;
    given = text;
  }
}
