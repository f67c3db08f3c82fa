import { isFinal, type LogPage } from '../protocol/api.ts';
import type { Client, LogQuery } from './client.ts';
import { type OutageOptions, outlast } from './outage.ts';
import { pause } from './pause.ts';

/** Also how late the end of the run may be noticed. */
const HOLD_MS = 4_000;

/** Each read costs the store two writes, and one that finds no container is answered at once. */
const FLOOR_MS = 100;
const QUIET_FLOOR_MS = 500;

/** Gives pages, empty ones too, until the run has ended and all is read, or the signal aborts. */
export async function* followLogs(
  client: Client,
  app: string,
  query: LogQuery,
  options: OutageOptions,
): AsyncGenerator<LogPage> {
  const { signal } = options;
  const hasEnded = async (): Promise<boolean> =>
    isFinal((await client.status(app, { signal })).state);
  try {
    // Always learnt before a read, so that the last read comes after the last output.
    let ended = await hasEnded();
    let page = await client.logs(app, { ...query, signal });
    yield page;
    for (;;) {
      const askedAt = Date.now();
      const next = { ...query, after: page.next, waitMs: ended ? 0 : HOLD_MS, signal };
      page = await outlast(() => client.logs(app, next), options);
      yield page;
      const quiet = page.logs.length === 0;
      if (quiet && ended) return;
      if (quiet) ended = await outlast(hasEnded, options);
      await pause(askedAt + (quiet ? QUIET_FLOOR_MS : FLOOR_MS) - Date.now(), signal);
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}
