// Which taints keep a run's pods off a node.
import { isMap } from '../../spec/schema/collections.ts';
import type { Taint, Toleration } from './api/objects.ts';

/** Kubernetes, its clouds and its autoscalers set these on nodes that are not meant for apps now. */
const KEEPS_APPS_OUT =
  /^(CriticalAddonsOnly|ToBeDeletedByClusterAutoscaler|(karpenter\.sh|node(-role|\.cloudprovider)?\.kubernetes\.io)\/.*)$/;

/** Whether a taint keeps out a pod that does not tolerate it. */
export function isBarring({ effect }: Taint): boolean {
  return effect === 'NoSchedule' || effect === 'NoExecute';
}

/**
 * Whether a taint closes its node to apps. Any other marks a pool, such as of GPUs, which some role
 * may well tolerate.
 */
export function keepsAppsOut({ key }: Taint): boolean {
  return KEEPS_APPS_OUT.test(key);
}

/** Every toleration that any role of a run has shown. */
export class Tolerations {
  readonly #known = new Map<string, Toleration>();

  /** Takes a pod's list, which may be as a user wrote it. Says whether any of it is new. */
  learn(tolerations: unknown): boolean {
    const { size } = this.#known;
    for (const each of Array.isArray(tolerations) ? tolerations.filter(isMap) : []) {
      this.#known.set(JSON.stringify([each.key, each.operator, each.value, each.effect]), each);
    }
    return this.#known.size > size;
  }

  allow(taint: Taint): boolean {
    return [...this.#known.values()].some(
      ({ key, operator, value, effect }) =>
        (!effect || effect === taint.effect) &&
        (!key || key === taint.key) &&
        (operator === 'Exists' || (value ?? '') === (taint.value ?? '')),
    );
  }
}
