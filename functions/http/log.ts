// The functions' log: an entry for each request, and one for each failure that no caller hears of.
import type { Context } from 'hono';
import { Problem } from '../../lib/protocol/problem.ts';
import { NAME } from '../../lib/spec/spec.ts';
import type { Route } from './route.ts';

const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
type Level = (typeof LEVELS)[number];

/** One line of the log, with any further fields. */
export type LogEntry = { level: Level; message: string } & Record<string, unknown>;

/** A writer of log entries. */
export type Log = (entry: LogEntry) => void;

/** What has been learnt of a request by the time that it is answered, or refused. */
export interface Trace {
  route?: Route;
  caller?: string;
  body?: unknown;
  more?: Record<string, string | undefined>;
}

/** Passes on the entries that the setting of HERDWICK_LOG_LEVEL asks for. */
export function atLevel(setting: string | undefined, log: Log): Log {
  const least = LEVELS.indexOf((setting?.trim().toLowerCase() || 'info') as Level);
  if (least < 0) throw new Error(`HERDWICK_LOG_LEVEL must be one of ${LEVELS.join(', ')}.`);
  return (entry) => {
    if (LEVELS.indexOf(entry.level) >= least) log(entry);
  };
}

/**
 * Makes the log entry for an answered request. It holds no text that the caller chose but the id
 * and well-formed names, so no secret either.
 */
export function requestEntry(
  c: Context,
  { route, caller, body, more }: Trace,
  durationMs: number,
): LogEntry {
  const { status } = c.res;
  const problem = c.error instanceof Problem ? c.error : undefined;
  const sent = route?.access === 'signed' ? (body as Record<string, unknown> | undefined) : {};
  return {
    level: levelOf(route, status),
    message: 'request',
    requestId: c.get('requestId'),
    caller,
    method: c.req.method,
    route: route?.path,
    app: asName(c.req.param('app') ?? sent?.app),
    cluster: asName(sent?.cluster),
    ...more,
    status,
    durationMs: Math.round(durationMs),
    problem: problem?.kind,
    // A refusal's words may quote the request.
    detail: status >= 500 ? problem?.message : undefined,
  };
}

/**
 * Makes the log entry for an error. Only a bug gets a stack, since the message of a problem, such
 * as an outage, says all there is to say.
 */
export function failureEntry(error: unknown, requestId?: string): LogEntry {
  if (error instanceof Problem) return { level: 'warn', message: error.message };
  const stack = error instanceof Error ? error.stack : undefined;
  return { level: 'error', message: String(error), requestId, stack };
}

function levelOf(route: Route | undefined, status: number): Level {
  if (status === 500) return 'error';
  if (status > 500 || status === 401 || status === 403) return 'warn';
  if (status >= 400) return 'info';
  // These go on for ever, even while nothing happens, and a platform's log is paid for by the line.
  const routine = route?.method === 'get' || route?.access === 'signed' || route?.id === 'ticks';
  return routine ? 'debug' : 'info';
}

function asName(value: unknown): string | undefined {
  return typeof value === 'string' && NAME.test(value) ? value : undefined;
}
