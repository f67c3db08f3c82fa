// Tells the functions why Kubernetes keeps a run waiting.
import type { Clock } from '../../base/clock.ts';
import type { RunListener } from '../../protocol/driver.ts';
import { sentence } from '../kit/sentence.ts';
import type { Claim } from './claim.ts';

export class HoldUps {
  #reported?: string;
  #troubledSince?: number;
  #warned = false;

  constructor(
    private readonly listener: Pick<RunListener, 'report' | 'warn'>,
    private readonly noteworthyMs: number,
    private readonly clock: Clock,
  ) {}

  /** `trouble` is with the watches. */
  update(claims: Iterable<Claim>, trouble: unknown): void {
    const lasts = (since = Infinity): boolean => this.clock.elapsed() - since >= this.noteworthyMs;
    this.#troubledSince = trouble ? (this.#troubledSince ?? this.clock.elapsed()) : undefined;
    const reason = lasts(this.#troubledSince)
      ? `The sidecar cannot watch Kubernetes: ${sentence(trouble)}`
      : undefined;
    if (reason && !this.#warned) this.listener.warn(`${reason} Pods run on. Retrying.`);
    this.#warned = reason !== undefined;

    const roles = new Map<string, string>();
    for (const { role, since, pod, trouble, container } of claims) {
      const wait = container?.ending || pod?.wait?.on === 'launch' ? undefined : pod?.wait?.words;
      const words = trouble ?? wait;
      if (words && lasts(since) && !roles.has(role)) roles.set(role, words);
    }
    const text = JSON.stringify([reason, ...roles]);
    if (text === this.#reported) return;
    this.#reported = text;
    this.listener.report({ type: 'waiting', reason, roles: Object.fromEntries(roles) });
  }
}
