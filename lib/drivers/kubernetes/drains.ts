// What lets a node be drained of our pods, and tells autoscalers which pods they should leave be.
import type { CommandOf } from '../../protocol/rm.ts';
import { sentence } from '../kit/sentence.ts';
import { type Client, hasStatus } from './api/client.ts';
import type { Metadata } from './api/objects.ts';
import type { Settings } from './overlay.ts';

/**
 * A namespace that is made again has a new uid, and a pod that named the old one would be collected.
 * Kubernetes takes at least 5 s to delete a namespace, so a uid that is this young is still right.
 */
const FRESH_MS = 2000;

/** The Cluster Autoscaler knows only Kubernetes's own controllers, so it must be told either way. */
export function consolidationNotes({ keepsHost }: CommandOf<'request'>): Record<string, string> {
  return {
    'cluster-autoscaler.kubernetes.io/safe-to-evict': String(!keepsHost),
    ...(keepsHost && { 'karpenter.sh/do-not-disrupt': 'true' }),
  };
}

/**
 * `kubectl drain` refuses a pod with no controller, and the garbage collector deletes one whose
 * controller has gone. So a pod names its namespace, which is the one object that cannot go before it.
 */
export class PodOwner {
  #reading?: { at: number; owner: Promise<Settings | undefined> };
  #warned = false;

  constructor(
    private readonly client: Client,
    private readonly namespace: string,
  ) {}

  /** Gives nothing if the sidecar may not read the namespace, and then warns once. */
  reference(warn: (text: string) => void): Promise<Settings | undefined> {
    const at = this.client.clock.elapsed();
    if (!this.#reading || at - this.#reading.at > FRESH_MS) {
      this.#reading = { at, owner: this.#read(warn) };
    }
    return this.#reading.owner;
  }

  async #read(warn: (text: string) => void): Promise<Settings | undefined> {
    const { namespace: name } = this;
    try {
      const path = `/api/v1/namespaces/${name}`;
      const { metadata } = await this.client.call<{ metadata: Metadata }>('GET', path);
      return { apiVersion: 'v1', kind: 'Namespace', name, uid: metadata.uid, controller: true };
    } catch (error) {
      if (!hasStatus(error, 403)) {
        this.#reading = undefined;
        throw error;
      }
      if (!this.#warned) {
        warn(
          `kubectl drain will need --force for new pods, as the sidecar may not get the namespace ${name}. Apply infra/kubernetes/rbac.yaml. Kubernetes said: ${sentence(error)}`,
        );
      }
      this.#warned = true;
      return undefined;
    }
  }
}
