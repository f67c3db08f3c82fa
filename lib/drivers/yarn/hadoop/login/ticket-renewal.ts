// GSSAPI cannot renew a ticket from `kinit`. So, like Hadoop's own clients, we run `kinit -R`.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { type Clock, pause } from '../../../../base/clock.ts';

const QUICKEST_CHECK_MS = 1000;
/** Someone may put a new ticket there at any time. */
const SLOWEST_CHECK_MS = 60_000;
const COMMAND_MS = 30_000;

/** MIT's `klist` in the C locale. The first such ticket is for our own realm. */
const DATE = String.raw`(\d\d/\d\d/\d+ \d\d:\d\d:\d\d)`;
const TICKET = new RegExp(String.raw`${DATE} +${DATE} +krbtgt/\S+\s+renew until ${DATE}`);

/** Never rejects: a ticket that runs out is reported by the login that needs it. */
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
