import { isFinal, type LogPage } from '../protocol/api.ts';
import { MAX_LOG_BYTES } from '../protocol/logs.ts';
import type { Client, LogQuery } from './client.ts';
import { type OutageOptions, outlast } from './outage.ts';
import { pause } from './pause.ts';

/** Also how late the end of the run may be noticed. */
const HOLD_MS = 4_000;

/** Each read costs the store two writes, and one that finds no container is answered at once. */
const FLOOR_MS = 100;
const QUIET_FLOOR_MS = 500;

/** Ends the chase of a container that writes faster than we read. */
const MAX_PAGES = 256;

/** The output so far. One answer may stop short of its end, which is the part that matters most. */
export async function readLogs(client: Client, app: string, query: LogQuery): Promise<LogPage> {
  let page = await client.logs(app, query);
  const logs = [...page.logs];
  for (let pages = 1; pages < MAX_PAGES && mayBeCut(page); pages++) {
    page = await client.logs(app, { ...query, after: page.next });
    logs.push(...page.logs);
  }
  return { ...page, logs };
}

function mayBeCut({ logs }: LogPage): boolean {
  return new TextEncoder().encode(JSON.stringify(logs)).length > MAX_LOG_BYTES / 2;
}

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
