// The model's scheduler. It heeds node affinity and pods' anti-affinity, and counts no resources.
import { isFinal, type Json, type Objects } from './objects.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

const UNSCHEDULABLE = {
  type: 'PodScheduled',
  status: 'False',
  reason: 'Unschedulable',
  message: 'no node is available.',
};

/** Binds each waiting pod to the node that `choose` picks of those that suit it best, if it picks one. */
export function schedule(objects: Objects, choose: (hosts: string[]) => string | undefined): void {
  for (const pod of objects.all('pods').filter(({ spec }) => !spec.nodeName)) {
    const { name } = pod.metadata;
    const nodeName = choose(bestNodes(objects, pod).map(({ metadata }) => metadata.name));
    if (nodeName) objects.patch('pods', name, { spec: { nodeName }, status: { conditions: null } });
    else objects.patchStatus(name, { conditions: [UNSCHEDULABLE] });
  }
}

function bestNodes(objects: Objects, pod: Json): Json[] {
  const { [REQUIRED]: required, [PREFERRED]: preferred = [] } =
    pod.spec.affinity?.nodeAffinity ?? {};
  const crowded = objects
    .all('pods')
    .filter((other) => !isFinal(other) && (repels(pod, other) || repels(other, pod)))
    .map(({ spec }) => spec.nodeName);
  const allowed = objects
    .all('nodes')
    .filter(({ spec }) => !spec.unschedulable && !spec.taints)
    .filter(({ metadata }) => !crowded.includes(metadata.name))
    .filter((node) => required?.nodeSelectorTerms.some((term) => fits(node, term)) ?? true);
  const liked = allowed.filter((node) => preferred.some((each) => fits(node, each.preference)));
  return liked.length > 0 ? liked : allowed;
}

function fits({ metadata }: Json, { matchFields = [], matchExpressions = [] }: Json): boolean {
  return (
    holds(matchFields, { 'metadata.name': metadata.name }) &&
    holds(matchExpressions, metadata.labels)
  );
}

function repels({ spec }: Json, { metadata: { labels } }: Json): boolean {
  return (spec.affinity?.podAntiAffinity?.[REQUIRED] ?? []).some(
    ({ labelSelector: { matchLabels, matchExpressions } }) =>
      Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
      holds(matchExpressions, labels),
  );
}

function holds(rules: Json[], facts: Record<string, string>): boolean {
  return rules.every(({ key, operator, values }) => {
    const matches = values ? values.includes(facts[key]) : key in facts;
    return matches === ['In', 'Exists'].includes(operator);
  });
}
