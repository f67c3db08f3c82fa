// Why pods' readiness probes fail. A pod's status has only the verdict, and its kubelet gives the
// reason in an `Unhealthy` event.
import { pause } from '../../base/clock.ts';
import { MAIN_CONTAINER } from '../../spec/spec.ts';
import { type Client, hasStatus } from './api/client.ts';
import { Mirror } from './api/mirror.ts';
import type { KubeEvent } from './api/objects.ts';
import type { PodView } from './pod-view.ts';
import { reasonIn } from './probe.ts';
import type { Timing } from './timing.ts';

/** The failures that make a pod unready come within this before it, even if each times out. */
const LEAD_MS = 30_000;

/** A kubelet adds the first words once it has merged many events into one. */
const READINESS =
  /^(?:\(combined from similar events\): )?Readiness probe (?:failed|errored[^:]*):([^]*)/;

interface Failure {
  pod: string;
  uid: string;
  version: number;
  /** By the node's clock. */
  at: number;
  reason: string;
}

/** Watches the events of failed probes, and keeps the latest of each pod. */
export class ProbeFailures {
  readonly #mirror: Mirror<KubeEvent, Failure>;
  /** By the pod's uid. An entry goes when its event expires. */
  readonly #latest = new Map<string, Failure>();
  #begun = false;

  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly timing: Timing,
    changed: (pod: string) => void,
  ) {
    this.#mirror = new Mirror(client, {
      path: `/api/v1/namespaces/${namespace}/events`,
      fields: 'reason=Unhealthy,involvedObject.kind=Pod',
      watchMs: timing.watchMs,
      view: failureOf,
      changed: (failure) => {
        if (failure.version < (this.#latest.get(failure.uid)?.version ?? 0)) return;
        this.#latest.set(failure.uid, failure);
        changed(failure.pod);
      },
      removed: ({ uid, at }) => {
        if (at >= (this.#latest.get(uid)?.at ?? Infinity)) this.#latest.delete(uid);
      },
      // No decision rests on a reason, so a watch that is down holds nothing up.
      troubleChanged() {},
    });
  }

  /**
   * Why a running pod is not ready, if that is known. The first call begins the watch, so a sidecar
   * with no failing probe has none.
   */
  reasonFor(
    { uid, readyChangedAt = 0 }: PodView,
    warn: (text: string) => void,
  ): string | undefined {
    if (!this.#begun) void this.#begin(warn);
    const failure = this.#latest.get(uid);
    // A kubelet drops events when a pod has had many, so the last may be of a spell that is over.
    return failure && failure.at >= readyChangedAt - LEAD_MS ? failure.reason : undefined;
  }

  /** Tries until it succeeds, as a missing right may yet be granted. */
  async #begin(warn: (text: string) => void): Promise<void> {
    const { closed, clock } = this.client;
    this.#begun = true;
    for (let warned = false; !closed.aborted;) {
      try {
        return await this.#mirror.start();
      } catch (error) {
        if (hasStatus(error, 403) && !warned) {
          warned = true;
          warn(
            `Status cannot say why a probe fails, as the sidecar may not list and watch events in ${this.namespace}. Apply infra/kubernetes/rbac.yaml.`,
          );
        }
        await pause(clock, this.timing.eventsRetryMs, closed);
      }
    }
  }
}

function failureOf(event: KubeEvent): Failure | undefined {
  const { metadata, involvedObject, message = '', lastTimestamp } = event;
  const { name: pod, uid, fieldPath } = involvedObject;
  const [, output] = READINESS.exec(message) ?? [];
  if (output === undefined || fieldPath !== `spec.containers{${MAIN_CONTAINER}}`) return undefined;
  const version = Number(metadata.resourceVersion);
  return { pod, uid, version, at: Date.parse(lastTimestamp ?? ''), reason: reasonIn(output) };
}
