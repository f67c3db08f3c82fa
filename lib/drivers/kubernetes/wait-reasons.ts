// Finds out why Kubernetes keeps a run waiting.
import { sentence } from '../kit/sentence.ts';
import { WaitReasons } from '../kit/wait-reasons.ts';
import type { Claim } from './claim.ts';

/** Words the troubles of one run's watches, calls and pods. */
export class KubernetesWaitReasons extends WaitReasons {
  #warned = false;

  /** Reports the waits that have lasted `noteworthyMs`. `watchTrouble` is why a watch is down, if one is. */
  update(claims: Iterable<Claim>, watchTrouble: unknown, noteworthyMs: number): void {
    const reason = this.outage.runIf(Boolean(watchTrouble)).hasRun(noteworthyMs)
      ? `The sidecar cannot watch Kubernetes: ${sentence(watchTrouble)}`
      : undefined;
    if (reason && !this.#warned) this.listener.warn(`${reason} Pods run on. Retrying.`);
    this.#warned = reason !== undefined;

    const roles = new Map<string, string>();
    for (const { role, since, pod, trouble, container } of claims) {
      const wait = container?.ending || pod?.wait?.on === 'launch' ? undefined : pod?.wait?.words;
      const words = trouble ?? wait;
      const lasts = this.clock.elapsed() - since >= noteworthyMs;
      if (words && lasts && !roles.has(role)) roles.set(role, words);
    }
    this.report(reason, roles);
  }
}
