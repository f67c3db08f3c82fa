// Turns a reader's cursor into reads for the sidecar, and the answer into a page and a new cursor.
import { pause } from '../../lib/base/clock.ts';
import type { LogEntry, LogPage } from '../../lib/protocol/api.ts';
import { type LogRead, Stream } from '../../lib/protocol/logs.ts';
import { type LogPosition, logSources, type State } from '../../lib/state/index.ts';
import { callSidecar } from '../../lib/store/sidecars/relay.ts';
import type { Store } from '../../lib/store/store.ts';

/** The sidecar holds a request no longer than this, so that a replacement's output shows soon. */
export const MAX_HOLD_MS = 2_000;

/**
 * The most empty attempts that one call skips. Each is a round trip to the sidecar, and a silent
 * crash loop leaves hundreds.
 */
const MAX_SKIPPED_ATTEMPTS = 5;

/**
 * The form of a log cursor. Its offsets are bounded because they go on to the sidecar, whose whole
 * poll would fail on one that is no safe integer.
 */
export const LOG_CURSOR = /^\w+(~[\w-]+\.\d{1,15}(\.\d{0,15}){2})*$/;

/**
 * Writes a cursor: the run, and then `~instance.attempt.stdout.stderr` for each instance. An empty
 * offset means the tail.
 */
function formatCursor(run: string, positions: LogPosition[]): string {
  const parts = positions.map((p) => [p.instance, p.attempt, p.stdout, p.stderr].join('.'));
  return [run, ...parts].join('~');
}

function parseCursor(run: string, cursor: string): LogPosition[] {
  const [ofRun, ...parts] = cursor.split('~');
  return (ofRun === run ? parts : []).map((part) => {
    const [instance = '', attempt, stdout, stderr] = part.split('.');
    return {
      instance,
      attempt: Number(attempt),
      stdout: offsetIn(stdout),
      stderr: offsetIn(stderr),
    };
  });
}

const offsetIn = (text?: string): number | undefined => (text ? Number(text) : undefined);

type Unread = NonNullable<LogPage['unread']>;

interface LogQuery {
  instance?: string;
  role?: string;
  container?: string;
  after?: string;
  tailBytes: number;
  waitMs: number;
}

/**
 * Fetches one page of output through the sidecar. It goes on past attempts that have no more
 * output, as a reader takes an empty page for the end.
 */
export async function readLogs(
  store: Store,
  state: State,
  query: LogQuery,
  signal: AbortSignal,
): Promise<LogPage> {
  const passed: Unread = [];
  for (let { after } = query, skipped = 0; ; skipped++) {
    const { anySuperseded, ...page } = await readOnce(store, state, { ...query, after }, signal);
    const isNew = ({ container }: Unread[number]): boolean =>
      passed.every((each) => each.container !== container);
    passed.push(...(page.unread ?? []).filter(isNew));
    if (page.logs.length > 0 || !anySuperseded || skipped === MAX_SKIPPED_ATTEMPTS) {
      return { ...page, unread: passed.length > 0 ? passed : undefined };
    }
    after = page.next;
  }
}

async function readOnce(
  store: Store,
  state: State,
  { after, tailBytes, waitMs, ...selection }: LogQuery,
  signal: AbortSignal,
): Promise<LogPage & { anySuperseded: boolean }> {
  const { name: app, run, cluster } = state.app;
  const positions = after === undefined ? undefined : parseCursor(run, after);
  const { sources, omitted } = logSources(state, selection, positions);
  const reads = sources.flatMap(({ container, host, from }): LogRead[] =>
    Stream.options.map((stream) => ({ container, host, stream, offset: from?.[stream] })),
  );
  // A source that a later attempt follows has no more output to wait for.
  const anySuperseded = sources.some(({ superseded }) => superseded);
  const hold = anySuperseded ? 0 : waitMs;
  const wanted = { app, run, reads, tailBytes, waitMs: hold };
  if (reads.length === 0) await pause(store.clock, hold, signal);
  const { chunks } =
    reads.length > 0 ? await callSidecar(store, cluster, 'logs', wanted, signal) : { chunks: [] };

  const logs: LogEntry[] = [];
  const unread: Unread = [];
  const next = sources.map(({ instance, attempt, container, from, superseded }): LogPosition => {
    const position: LogPosition = { instance, attempt, stdout: 0, stderr: 0, ...from };
    const own = chunks.filter((chunk) => chunk.container === container);
    for (const { stream, text, offset, skipped, fault } of own) {
      // A tail that could not be read has no offset to go on from.
      position[stream] = fault && !text && offset === 0 ? from?.[stream] : offset;
      if (text || skipped) logs.push({ instance, attempt, container, stream, text, skipped });
    }
    const reason = own.find(({ fault }) => fault)?.fault;
    if (reason) unread.push({ instance, container, reason });
    const drained = superseded && own.every(({ text }) => text === '');
    return drained ? { instance, attempt: attempt + 1, stdout: 0, stderr: 0 } : position;
  });
  return { logs, next: formatCursor(run, next), omitted, unread, anySuperseded };
}
