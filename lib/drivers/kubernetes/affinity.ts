// Placement, a label and the blacklist, as node affinity.
import type { CommandOf } from '../../protocol/rm.ts';
import { isMap } from '../../spec/schema/collections.ts';
import { NODE_KINDS, NODE_LABEL } from './names.ts';
import type { Kind } from './nodes.ts';
import { overlay, type Settings } from './overlay.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const TOP_WEIGHT = 100;

/**
 * Returns a rule on a node's name, which its label `kubernetes.io/hostname` may differ from. Such a
 * rule takes only one value.
 */
const named = (operator: string, host: string): Settings => ({
  key: 'metadata.name',
  operator,
  values: [host],
});

/**
 * Returns the hosts that a request must stay off. One that insists on its hosts gets them, even if
 * they are blacklisted.
 */
export function avoidedBy({ relax, avoid = [] }: CommandOf<'request'>, barred: string[]): string[] {
  return relax ? [...new Set([...barred, ...avoid])].sort() : [];
}

/**
 * Terms for any node that differs from all these in its type, its zone or its pool. Karpenter adds no
 * node for a pod that requires anything of a node's name, by field or by label, but it takes these.
 */
function unlike(kinds: Kind[]): Settings[] {
  return NODE_KINDS.map((key) => {
    const values = [...new Set(kinds.flatMap((kind) => kind[key] ?? []))];
    const matchExpressions = [
      // `NotIn` alone would allow a node that lacks the label.
      ...(kinds.some((kind) => kind[key] === undefined) ? [{ key, operator: 'Exists' }] : []),
      ...(values.length > 0 ? [{ key, operator: 'NotIn', values }] : []),
    ];
    return { matchExpressions };
  });
}

/**
 * Returns terms of which any one keeps a pod off the hosts. Given their kinds, the terms name no
 * host.
 */
function keepingOff(hosts: string[], kinds?: Kind[]): Settings[] {
  if ((kinds ?? hosts).length === 0) return [{}];
  return kinds ? unlike(kinds) : [{ matchFields: hosts.map((host) => named('NotIn', host)) }];
}

/**
 * Adds a request's node affinity to a pod's `spec`. A node must satisfy the user's own affinity
 * too.
 */
export function withPlacement(
  spec: Settings,
  { hosts, relax, label }: CommandOf<'request'>,
  avoided: string[],
  kinds?: Kind[],
): Settings {
  const common: Settings = {
    ...(label && { matchExpressions: [{ key: NODE_LABEL, operator: 'In', values: [label] }] }),
  };
  const onHosts = hosts.map((host) => ({ matchFields: [named('In', host)] }));
  const where = relax || hosts.length === 0 ? keepingOff(avoided, kinds) : onHosts;
  const ours = where.map((term) => overlay(common, term));

  const path = ['affinity', 'nodeAffinity', REQUIRED, 'nodeSelectorTerms'];
  const given = path.reduce<unknown>((at, key) => (isMap(at) ? at[key] : undefined), spec);
  const theirs: Settings[] = Array.isArray(given) && given.every(isMap) ? given : [{}];
  // Any one term will do for the scheduler, so each pair of them makes one.
  const terms = theirs.flatMap((their) => ours.map((our) => overlay(their, our)));

  let placed = spec;
  const add = (nodeAffinity: Settings): void => {
    placed = overlay(placed, { affinity: { nodeAffinity } });
  };
  if (Object.keys(ours[0] ?? {}).length > 0) {
    if (given) add({ [REQUIRED]: null });
    add({ [REQUIRED]: { nodeSelectorTerms: terms } });
  }
  if (relax && hosts.length > 0) {
    add({ [PREFERRED]: onHosts.map((preference) => ({ weight: TOP_WEIGHT, preference })) });
  }
  return placed;
}
