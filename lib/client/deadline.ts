// The timeout of a wait, and the error that says what held the wait up.
import { MAX_TIMER_MS } from '../base/clock.ts';
import type { Status } from '../protocol/api.ts';
import { Problem } from '../protocol/problem.ts';
import type { WaitOptions } from './options.ts';
import { WaitError } from './wait-error.ts';

/**
 * The least time that a wait has for its first status, so that a timeout of 0 is a single check.
 */
const FIRST_LOOK_MS = 3_000;

/** Throws unless the option `name` is left out, or is a number of 0 or more. */
export function checkDuration(name: string, ms: number | undefined): void {
  if (ms === undefined || (typeof ms === 'number' && ms >= 0)) return;
  throw new Problem('bad-request', `${name} must be a number of milliseconds, 0 or more.`);
}

/**
 * Runs `work` with options whose signal also aborts at the timeout. The reason is then a
 * `WaitError`, made from the last status and outage that `work` reported.
 */
export async function withTimeout<Result>(
  awaited: string,
  { timeoutMs, ...options }: WaitOptions,
  work: (options: WaitOptions) => Promise<Result>,
): Promise<Result> {
  checkDuration('timeoutMs', timeoutMs);
  if (timeoutMs === undefined || timeoutMs > MAX_TIMER_MS) return work(options);
  const { signal, onStatus, onOutage } = options;
  signal?.throwIfAborted();

  const limit = new AbortController();
  let status: Status | undefined;
  let outage: Problem | undefined;
  let overdue = false;
  const expire = (): void => {
    const headline = `Timed out after ${timeoutMs / 1000}s, waiting for ${awaited}.`;
    limit.abort(new WaitError(headline, { status, reasons: reasonsOf(status, outage) }));
  };
  const timers = [
    setTimeout(() => (status ? expire() : (overdue = true)), timeoutMs),
    setTimeout(expire, Math.max(timeoutMs, FIRST_LOOK_MS)),
  ];
  const abort = (): void => limit.abort(signal?.reason);
  signal?.addEventListener('abort', abort);
  try {
    return await work({
      signal: limit.signal,
      onOutage(problem, awayMs) {
        outage = problem;
        onOutage?.(problem, awayMs);
      },
      onStatus(seen, waiting) {
        [status, outage] = [seen, undefined];
        onStatus?.(seen, waiting);
        if (overdue && waiting) expire();
      },
    });
  } finally {
    timers.forEach(clearTimeout);
    signal?.removeEventListener('abort', abort);
  }
}

function reasonsOf(status: Status | undefined, outage: Problem | undefined): string[] {
  if (!status) return [outage?.message ?? 'The server gave no status.'];
  const roles = Object.entries(status.roles).flatMap(([name, { why, lastFailure }]) =>
    why ? [`${name}: ${why}`, lastFailure && `${name}: last failure: ${lastFailure}`] : [],
  );
  const unheard =
    status.rmHeardAt === null && `No sidecar of the cluster "${status.cluster}" has ever called.`;
  return [outage?.message, unheard, status.stale, ...roles].filter(
    (reason) => typeof reason === 'string',
  );
}
