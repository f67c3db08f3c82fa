// Keeps a ticket from `kinit` renewed. GSSAPI cannot, so we run `kinit -R`, as Hadoop's clients do.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { type Clock, pause } from '../../../../base/clock.ts';

const QUICKEST_CHECK_MS = 1000;
/** The longest pause between looks at the cache, where someone may put a new ticket at any time. */
const SLOWEST_CHECK_MS = 60_000;
const COMMAND_MS = 30_000;

/**
 * A date as MIT's `klist` prints it in the C locale. Its first `krbtgt` ticket is for our own
 * realm.
 */
const DATE = String.raw`(\d\d/\d\d/\d+ \d\d:\d\d:\d\d)`;
const TICKET = new RegExp(String.raw`${DATE} +${DATE} +krbtgt/\S+\s+renew until ${DATE}`);

/**
 * Renews the ticket at half of its life, until the signal aborts. It never rejects: a ticket that
 * runs out is reported by the login that needs it.
 */
export async function keepTicketRenewed(
  env: NodeJS.ProcessEnv,
  clock: Clock,
  signal: AbortSignal,
): Promise<void> {
  const run = (program: string, ...args: string[]): Promise<string> =>
    promisify(execFile)(program, args, { env, signal, timeout: COMMAND_MS }).then(
      ({ stdout }) => stdout,
      () => '',
    );
  while (!signal.aborted) {
    const dates = TICKET.exec(await run('klist'))?.slice(1) ?? [];
    const [start = 0, end = 0, limit = 0] = dates.map((date) => Date.parse(`${date} UTC`));
    const left = end - clock.now();
    if (left > 0 && left < (end - start) / 2 && end < limit) await run('kinit', '-R');
    const pauseMs = left > 0 ? Math.max(left / 4, QUICKEST_CHECK_MS) : Infinity;
    await pause(clock, Math.min(pauseMs, SLOWEST_CHECK_MS), signal);
  }
}
