// Finds out why YARN keeps a run waiting.
import type { Clock } from '../../base/clock.ts';
import type { RunListener } from '../../protocol/driver.ts';
import { Stopwatch } from '../kit/stopwatch.ts';
import { NOTEWORTHY_MS, WaitReasons } from '../kit/wait-reasons.ts';
import type { Hadoop } from './hadoop/hadoop.ts';
import type { Resource } from './hadoop/records.ts';

const QUEUE_RECHECK_MS = 15_000;

/** What one heartbeat has shown. */
interface Findings {
  queue: string;
  /** The smallest ask, unless the reply held a grant. */
  unmetMb?: number;
  headroom?: Resource;
  /** Why the RM's client port cannot be used. */
  trouble?: string;
  /** Which nodes the requests that wait are kept away from. */
  shunning?: string;
}

/** Words the troubles of one run's calls, login and queue. */
export class YarnWaitReasons extends WaitReasons {
  /** Runs while the RM has asks of ours, and grants none. */
  readonly #unmet = new Stopwatch(this.clock);
  #loginTrouble?: string;
  /** Which of the queue's limits the last check found to be reached, if any. */
  #queue?: { limit?: string };
  #queueCheckedAt = -Infinity;

  constructor(
    listener: RunListener,
    private readonly hadoop: Hadoop,
    clock: Clock,
    private readonly applicationId: () => string | undefined,
  ) {
    super(listener, clock);
  }

  /** Notes that a call to the RM has failed, and reports the reason once failures have lasted. */
  troubled(reason: string): void {
    if (!this.outage.runIf(true).hasRun(NOTEWORTHY_MS)) return;
    if (this.report(reason)) this.listener.warn(`${reason} Any containers run on. Retrying.`);
  }

  /** Reports the reasons after a heartbeat that succeeded. `roles` has those that the caller knows. */
  update(
    roles: Map<string, string>,
    { queue, unmetMb, headroom, trouble, shunning }: Findings,
  ): void {
    this.outage.runIf(false);
    this.#checkLogin();
    const waiting = this.#unmet.runIf(unmetMb !== undefined).hasRun(NOTEWORTHY_MS);
    const cramped = (headroom?.memoryMb ?? 0) < (unmetMb ?? 0);
    // The queue is checked even with headroom, which the Fair Scheduler shows to one that it holds back.
    if (waiting) this.#checkQueue(queue);
    else this.#queue = undefined;
    const full = `YARN has no headroom in queue ${queue}: it, this user's share of it, or the cluster is full.`;
    const reason = this.#queue && (this.#queue.limit ?? (cramped ? full : undefined));
    this.report(trouble ?? reason ?? shunning, roles);
  }

  /** Warns of a login that fails. Nothing waits for it yet, so there is still time to mend it. */
  #checkLogin(): void {
    const { loginTrouble } = this.hadoop;
    if (loginTrouble && loginTrouble !== this.#loginTrouble) this.listener.warn(loginTrouble);
    this.#loginTrouble = loginTrouble;
  }

  /** Asks after the queue's limits in the background, as the RM's web port may be slow or closed. */
  #checkQueue(queue: string): void {
    if (this.clock.elapsed() - this.#queueCheckedAt < QUEUE_RECHECK_MS) return;
    this.#queueCheckedAt = this.clock.elapsed();
    void this.hadoop
      .queueLimit(queue, this.applicationId())
      .catch(() => undefined)
      .then((limit) => (this.#queue = { limit }));
  }
}
