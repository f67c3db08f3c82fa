import type { Clock } from '../../base/clock.ts';
import type { RunListener } from '../../protocol/driver.ts';
import { NOTEWORTHY_MS } from '../kit/wait-rules.ts';
import type { Hadoop } from './hadoop/hadoop.ts';
import type { Resource } from './hadoop/records.ts';

const QUEUE_RECHECK_MS = 15_000;

interface Prospects {
  queue: string;
  /** The smallest ask, unless the reply held a grant. */
  unmetMb?: number;
  headroom?: Resource;
  /** With the RM's client port. */
  trouble?: string;
  /** Which nodes the requests that wait are kept away from. */
  shunning?: string;
}

/** Tells the functions why YARN keeps a run waiting. */
export class HoldUps {
  #reported?: string;
  #troubledSince?: number;
  #loginTrouble?: string;
  #unmetSince?: number;
  /** What the last check found. */
  #queue?: { hold?: string };
  #queueCheckedAt = -Infinity;

  constructor(
    private readonly listener: RunListener,
    private readonly hadoop: Hadoop,
    private readonly clock: Clock,
    private readonly applicationId: () => string | undefined,
  ) {}

  /** A call to the RM has failed. */
  troubled(reason: string): void {
    this.#troubledSince ??= this.clock.elapsed();
    if (this.clock.elapsed() - this.#troubledSince < NOTEWORTHY_MS) return;
    if (this.#report(reason, {})) this.listener.warn(`${reason} Any containers run on. Retrying.`);
  }

  /** After each heartbeat. */
  update(
    roles: Map<string, string>,
    { queue, unmetMb, headroom, trouble, shunning }: Prospects,
  ): void {
    this.#troubledSince = undefined;
    this.#checkLogin();
    this.#unmetSince =
      unmetMb === undefined ? undefined : (this.#unmetSince ?? this.clock.elapsed());
    const waiting = this.clock.elapsed() - (this.#unmetSince ?? Infinity) >= NOTEWORTHY_MS;
    const cramped = (headroom?.memoryMb ?? 0) < (unmetMb ?? 0);
    // Even with headroom, which the Fair Scheduler shows to an application that it holds back.
    if (waiting) this.#checkQueue(queue);
    else this.#queue = undefined;
    const full = `YARN has no headroom in queue ${queue}: it, this user's share of it, or the cluster is full.`;
    const reason = this.#queue && (this.#queue.hold ?? (cramped ? full : undefined));
    this.#report(trouble ?? reason ?? shunning, Object.fromEntries(roles));
  }

  /** Nothing waits for it yet, so there is still time to mend it. */
  #checkLogin(): void {
    const { loginTrouble } = this.hadoop;
    if (loginTrouble && loginTrouble !== this.#loginTrouble) this.listener.warn(loginTrouble);
    this.#loginTrouble = loginTrouble;
  }

  /** In the background, as the RM's web port may be slow or closed. */
  #checkQueue(queue: string): void {
    if (this.clock.elapsed() - this.#queueCheckedAt < QUEUE_RECHECK_MS) return;
    this.#queueCheckedAt = this.clock.elapsed();
    void this.hadoop
      .queueLimit(queue, this.applicationId())
      .catch(() => undefined)
      .then((hold) => (this.#queue = { hold }));
  }

  #report(reason: string | undefined, roles: Record<string, string>): boolean {
    const text = JSON.stringify([reason, roles]);
    if (text === this.#reported) return false;
    this.#reported = text;
    this.listener.report({ type: 'waiting', reason, roles });
    return true;
  }
}
