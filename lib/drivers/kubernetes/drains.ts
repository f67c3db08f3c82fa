// What lets a node be drained of our pods, and tells autoscalers which pods they should leave be.
import type { CommandOf } from '../../protocol/rm.ts';
import { sentence } from '../kit/sentence.ts';
import { type ApiError, type Client, hasStatus } from './api/client.ts';
import type { Metadata } from './api/objects.ts';
import type { Settings } from './overlay.ts';
import { recent } from './recent.ts';

/**
 * A namespace that is made again has a new uid, and a pod that named the old one would be collected.
 * Kubernetes takes at least 5 s to delete a namespace, so a uid that is this young is still right.
 */
const FRESH_MS = 2000;

/**
 * Returns the annotations that tell autoscalers whether they may evict a pod. The Cluster
 * Autoscaler knows only Kubernetes's own controllers, so it must be told either way.
 */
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
  readonly #read: () => Promise<{ metadata: Metadata } | ApiError>;
  #warned = false;

  constructor(
    client: Client,
    private readonly namespace: string,
  ) {
    const path = `/api/v1/namespaces/${namespace}`;
    this.#read = recent(client.clock, FRESH_MS, () =>
      client.call<{ metadata: Metadata }>('GET', path).catch((error: ApiError) => {
        if (!hasStatus(error, 403)) throw error;
        return error;
      }),
    );
  }

  /** Returns a pod's owner reference. If the namespace may not be read there is none, and one warning. */
  async reference(warn: (text: string) => void): Promise<Settings | undefined> {
    const { namespace: name } = this;
    const found = await this.#read();
    if ('metadata' in found) {
      const { uid } = found.metadata;
      return { apiVersion: 'v1', kind: 'Namespace', name, uid, controller: true };
    }
    if (!this.#warned) {
      warn(
        `kubectl drain will need --force for new pods, as the sidecar may not get the namespace ${name}. Apply infra/kubernetes/rbac.yaml. Kubernetes said: ${sentence(found)}`,
      );
    }
    this.#warned = true;
    return undefined;
  }
}
