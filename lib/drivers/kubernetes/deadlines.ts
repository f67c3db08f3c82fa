// When the driver gives up on a bound pod that Kubernetes would wait on for ever.
import { formatDuration } from '../../spec/schema/units.ts';
import type { PodEnding } from './endings.ts';
import type { PodView, Wait } from './pod-view.ts';
import type { ContainerDeps } from './steps.ts';

/** Times one pod's waits. Time in which a watch is down does not count, as its view may be old. */
export class Deadlines {
  #faultySince?: number;
  #setUpSince?: number;
  #strandedSince?: number;
  /** The pod's failed pulls. `shownAt` is when the one that its status now shows appeared. */
  #pulls?: { since: number; failed: number; shownAt?: number };

  constructor(private readonly deps: ContainerDeps) {}

  /**
   * Returns the ending of a pod that is being deleted on a dead node, once it is time to give it
   * up. Only its kubelet could finish the deletion.
   */
  lossOf({ host = '', removal }: PodView): PodEnding | undefined {
    const { nodes, timing, clock, isBlind } = this.deps;
    const stranded = removal && nodes.isDown(host) && !isBlind();
    if (!stranded) return (this.#strandedSince = undefined);
    const since = (this.#strandedSince ??= clock.elapsed());
    if (!removal.byTaint && clock.elapsed() - since < timing.lostAfterMs) return undefined;
    return { cause: 'host-lost', message: `${host} is not ready, and its pod is being deleted.` };
  }

  /**
   * Returns the ending of a pod that has waited too long to start.
   *
   * A pod may wait for its launch, or download its files, for any length of time. A kubelet writes a
   * pod's status before it pulls, so a failed pull or a missing Secret still shows during a good
   * pull. Those two therefore have the time of the whole set-up.
   */
  failureOf({ wait, host = '' }: PodView): PodEnding | undefined {
    const { nodes, timing, clock, isBlind } = this.deps;
    if (!wait || wait.on === 'launch' || nodes.isDown(host) || isBlind()) {
      return (this.#faultySince = this.#setUpSince = this.#pulls = undefined);
    }
    const after = (limit: number): PodEnding => ({
      cause: 'start-failed',
      message: `Given up after ${formatDuration(limit)}. ${wait.words}`,
    });
    if (this.#keepsFailingToPull(wait)) return after(timing.faultMs);
    const faulty = wait.on === 'fault';
    const since = faulty
      ? (this.#faultySince ??= clock.elapsed())
      : (this.#setUpSince ??= clock.elapsed());
    const limit = faulty ? timing.faultMs : timing.setUpMs;
    return clock.elapsed() - since < limit ? undefined : after(limit);
  }

  /**
   * Whether pulls have failed often and for long. That is judged only as a failure appears, as then
   * no pull is under way.
   */
  #keepsFailingToPull({ on }: Wait): boolean {
    const { timing, clock } = this.deps;
    const { pulls, faultMs } = timing;
    if (on !== 'failed-pull') {
      if (this.#pulls) this.#pulls.shownAt = undefined;
      return false;
    }
    const seen = (this.#pulls ??= { since: clock.elapsed(), failed: 0 });
    if (seen.shownAt === undefined)
      [seen.shownAt, seen.failed] = [clock.elapsed(), seen.failed + 1];
    return seen.failed >= pulls && seen.shownAt - seen.since >= faultMs;
  }
}
