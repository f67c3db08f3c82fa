// When the driver gives up on a bound pod that Kubernetes would wait on for ever.
import { formatDuration } from '../../spec/units.ts';
import type { Ending } from './endings.ts';
import type { Nodes } from './nodes.ts';
import type { PodView } from './pod-view.ts';
import type { Timing } from './timing.ts';

export class Deadlines {
  #faultySince?: number;
  #setUpSince?: number;
  #strandedSince?: number;

  constructor(
    private readonly timing: Timing,
    private readonly nodes: Nodes,
  ) {}

  /** Only its kubelet can finish a pod's deletion, so on a dead node the pod lingers. */
  lossOf({ host = '', removal }: PodView): Ending | undefined {
    const stranded = removal && this.nodes.isDown(host);
    this.#strandedSince = stranded ? (this.#strandedSince ?? Date.now()) : undefined;
    if (!stranded) return undefined;
    if (!removal.byTaint && ageOf(this.#strandedSince) < this.timing.lostAfterMs) return undefined;
    return { cause: 'host-lost', message: `${host} is not ready, and its pod is being deleted.` };
  }

  /** A pod may wait for its launch, or download its files, for any length of time. */
  failureOf({ wait, removal, host = '' }: PodView): Ending | undefined {
    const { faultMs, setUpMs } = this.timing;
    if (!wait || wait.on === 'launch' || removal || this.nodes.isDown(host)) {
      return (this.#faultySince = this.#setUpSince = undefined);
    }
    const faulty = wait.on === 'fault';
    const since = faulty ? (this.#faultySince ??= Date.now()) : (this.#setUpSince ??= Date.now());
    const limit = faulty ? faultMs : setUpMs;
    if (ageOf(since) < limit) return undefined;
    return {
      cause: 'start-failed',
      message: `Given up after ${formatDuration(limit)}. ${wait.words}`,
    };
  }
}

function ageOf(since = Date.now()): number {
  return Date.now() - since;
}
