import { type HistoryEntry, isFinal, type Status } from '../protocol/api.ts';
import type { Client } from './client.ts';
import { type OutageOptions, outlast } from './outage.ts';
import { pause } from './pause.ts';

/** Some changes, such as progress, leave no history entry, and show only when a hold runs out. */
const HOLD_MS = 2_000;

/** A busy app commits far more often than anyone can read. */
const FLOOR_MS = 150;

interface FollowOptions extends OutageOptions {
  /** Also give the history entries after this version, each once. */
  historyAfter?: number;
}

interface Update {
  status: Status;
  entries: HistoryEntry[];
}

/**
 * Gives `first`, then the app's status whenever it may have changed. It ends after a final status,
 * or quietly when the signal aborts.
 */
export async function* follow(
  client: Client,
  first: Status,
  options: FollowOptions = {},
): AsyncGenerator<Update> {
  const { signal } = options;
  const app = first.name;
  let status = first;
  let seen = options.historyAfter;
  try {
    for (;;) {
      const shownAt = Date.now();
      const entries =
        seen === undefined ? [] : await outlast(() => entriesUpTo(status, seen ?? 0), options);
      if (seen !== undefined) seen = status.version;
      yield { status, entries };
      if (isFinal(status.state)) return;
      status = await outlast(async () => {
        await client.history(app, { after: status.version, waitMs: HOLD_MS, limit: 1, signal });
        await pause(shownAt + FLOOR_MS - Date.now(), signal);
        return client.status(app, { signal });
      }, options);
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }

  /** Later entries are left for the next update, so that entries and status always agree. */
  async function entriesUpTo({ version }: Status, after: number): Promise<HistoryEntry[]> {
    const pages: HistoryEntry[][] = [];
    while (after < version) {
      const { history, next } = await client.history(app, { after, signal });
      pages.push(history.filter((entry) => entry.version <= version));
      if (next === undefined) break;
      after = Number(next);
    }
    return pages.flat();
  }
}
