// Tells the functions why the RM keeps a run waiting. Status shows the reasons to the user.
import type { Clock } from '../../base/clock.ts';
import type { RunListener } from '../../protocol/driver.ts';
import { Stopwatch } from './stopwatch.ts';

/** A driver says why a run waits only after this. Shorter waits are normal, and each reason costs a commit. */
export const NOTEWORTHY_MS = 3000;

/** Reports one run's wait reasons when they change. A driver's subclass finds and words them. */
export class WaitReasons {
  /** Runs while the driver's calls to the RM fail. */
  protected readonly outage: Stopwatch;
  #reported?: string;

  constructor(
    protected readonly listener: Pick<RunListener, 'report' | 'warn'>,
    protected readonly clock: Clock,
  ) {
    this.outage = new Stopwatch(clock);
  }

  /**
   * Reports the reasons of the whole run and of its roles, and returns whether they had changed. The
   * first call always reports, even no reason at all, to withdraw what an earlier sidecar said.
   */
  protected report(reason: string | undefined, roles = new Map<string, string>()): boolean {
    const text = JSON.stringify([reason, ...roles]);
    if (text === this.#reported) return false;
    this.#reported = text;
    this.listener.report({ type: 'waiting', reason, roles: Object.fromEntries(roles) });
    return true;
  }
}
