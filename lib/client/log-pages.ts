import { pause, systemClock } from '../base/clock.ts';
import { isFinal, type LogPage } from '../protocol/api.ts';
import { MAX_LOG_BYTES } from '../protocol/logs.ts';
import type { LogQuery } from './client.ts';
import type { CallOptions } from './options.ts';
import type { Run } from './run.ts';

/** Also how late the end of the run may be noticed. */
const LONG_POLL_MS = 4_000;

/** Each read costs the store two writes, and one that finds no container is answered at once. */
const MIN_GAP_MS = 100;
const QUIET_GAP_MS = 500;

/** Ends the chase of a container that writes faster than we read. */
const MAX_PAGES = 256;

/** The output so far. One answer may stop short of its end, which is the part that matters most. */
export async function readLogs(
  { client, app }: Run,
  query: LogQuery,
  options: CallOptions,
): Promise<LogPage> {
  let page = await client.logs(app, query, options);
  const logs = [...page.logs];
  for (let pages = 1; pages < MAX_PAGES && mayBeCut(page); pages++) {
    page = await client.logs(app, { ...query, after: page.next }, options);
    logs.push(...page.logs);
  }
  return { ...page, logs };
}

function mayBeCut({ logs }: LogPage): boolean {
  return new TextEncoder().encode(JSON.stringify(logs)).length > MAX_LOG_BYTES / 2;
}

/** Gives pages, empty ones too, until the run has ended and all is read. */
export async function* followLogs(
  run: Run,
  query: LogQuery,
  options: CallOptions,
): AsyncGenerator<LogPage> {
  // Always learnt before a read, so that the last read comes after the last output.
  let ended = false;
  for (let next = query; ;) {
    const askedAt = performance.now();
    const [page, { state }] = await run.own(run.client.logs(run.app, next, options), options);
    yield page;
    const quiet = page.logs.length === 0;
    if (quiet && ended) return;
    ended = isFinal(state);
    next = { ...query, after: page.next, waitMs: ended ? 0 : LONG_POLL_MS };
    const gapMs = quiet && !ended ? QUIET_GAP_MS : MIN_GAP_MS;
    await pause(systemClock, askedAt + gapMs - performance.now(), options.signal);
  }
}
