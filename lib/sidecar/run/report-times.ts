// Keeps the times of one run's reports in order when the machine's clock is put back.
import type { Clock } from '../../base/clock.ts';
import type { RmEvent } from '../../protocol/rm.ts';

/** A correction to the reports' times. The functions drop a report that is older than the last. */
export class ReportTimes {
  /** When the last report with a time came. */
  #reportedAt = 0;
  /** How far the clock has been put back between such reports, in all. */
  #putBackMs = 0;

  constructor(private readonly clock: Clock) {}

  /** Returns the event, with its time moved on by as much as the clock has been put back. */
  inOrder(event: RmEvent): RmEvent {
    if ((event.type !== 'ready' && event.type !== 'hosts') || event.at === undefined) return event;
    const now = this.clock.now();
    this.#putBackMs += Math.max(0, this.#reportedAt - now);
    this.#reportedAt = now;
    return this.#putBackMs === 0 ? event : { ...event, at: event.at + this.#putBackMs };
  }
}
