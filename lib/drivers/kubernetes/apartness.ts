// Keeps the pods of a spread role apart by anti-affinity.
import type { CommandOf, RunRef } from '../../protocol/rm.ts';
import { LABEL, labelValue, runLabel } from './names.ts';
import { overlay, type Settings } from './overlay.ts';
import type { PodView } from './pod-view.ts';

type Request = CommandOf<'request'>;

/**
 * Adds a spread role's anti-affinity to a pod's `spec`. A pod whose request names hosts gets it too:
 * without a rule of its own, one that another pod's rule has kept off a node is not looked at again
 * by the scheduler when that pod goes.
 */
export function withAntiAffinity(spec: Settings, ref: RunRef, request: Request): Settings {
  if (!request.spread) return spec;
  const labelSelector = {
    matchLabels: { [LABEL.run]: runLabel(ref), [LABEL.role]: labelValue(request.role) },
    matchExpressions: [{ key: LABEL.shares, operator: 'DoesNotExist' }],
  };
  const rules = [{ labelSelector, topologyKey: 'kubernetes.io/hostname' }];
  const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: rules };
  return overlay(spec, { affinity: { podAntiAffinity } });
}

/**
 * A pod's anti-affinity holds for its whole life, though its role may stop being spread. The role's
 * later pods then get a label that exempts them, and if it is spread again their nodes are named.
 */
export class Apartness {
  readonly #repelling = new Map<string, PodView>();
  readonly #sharing = new Map<string, PodView>();

  saw(pod: PodView): void {
    if (pod.ending) this.lost(pod);
    else if (pod.terms.repels) this.#repelling.set(pod.name, pod);
    else if (pod.terms.shares) this.#sharing.set(pod.name, pod);
  }

  lost({ name }: PodView): void {
    this.#repelling.delete(name);
    this.#sharing.delete(name);
  }

  /** Whether the request's role is no longer spread, and still has pods from when it was. */
  needsExemption({ spread, role }: Request): boolean {
    return !spread && [...this.#repelling.values()].some(({ terms }) => terms.role === role);
  }

  /** The hosts that the request must stay off, and that its anti-affinity would allow. */
  hostsUnseenBy(request: Request): string[] {
    const pods = request.spread ? [...this.#sharing.values()] : [];
    return pods.flatMap(({ host, terms }) => (terms.role === request.role && host) || []);
  }
}
