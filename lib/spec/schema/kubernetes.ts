// The key `kubernetes`, whose settings pass through to a pod. Those that Herdwick owns are refused
// here, and the API server judges the rest.
import { z } from 'zod';
import { DATA_VOLUME, type KubernetesSpec, MAIN_CONTAINER } from '../spec.ts';
import type { Path } from '../spec-error.ts';
import { quote } from '../wording.ts';
import { isMap, required, section } from './collections.ts';

const EXAMPLE = 'pod: { spec: { priorityClassName: batch } }';

const OWNED = {
  metadata: {
    name: 'Herdwick names each pod.',
    generateName: 'Herdwick names each pod.',
    namespace: "pods are made in the sidecar's --namespace.",
  },
  spec: {
    restartPolicy: "Herdwick replaces pods itself. Use the role's restart.",
    nodeName: 'Herdwick places each pod. Use nodeSelector or placement.label.',
    terminationGracePeriodSeconds: "use the role's stop.grace.",
  },
  main: {
    image: "use the role's image.",
    command: "use the role's command.",
    args: "use the role's command.",
    restartPolicy: "Herdwick replaces pods itself. Use the role's restart.",
  },
};

/** A pod's spec alone may stand for the pod, as the two have no key in common. */
function asPod(input: unknown): unknown {
  if (!isMap(input)) return input;
  const { apiVersion, kind, metadata, spec, ...loose } = input;
  if (Object.keys(loose).length === 0) return { metadata, spec };
  return spec ? { metadata, spec, ...loose } : { metadata, spec: loose };
}

const settings = z.record(z.string(), z.unknown(), {
  error: (issue) => `must be a map, as in a pod's manifest, not ${quote(issue.input)}.`,
});

const pod = z
  .preprocess(asPod, section({ metadata: settings.optional(), spec: settings.optional() }))
  .superRefine(({ metadata, spec }, context) => {
    const refuse = (given: unknown, owned: Record<string, string>, ...path: Path): void => {
      for (const [key, message] of Object.entries(owned)) {
        if (!isMap(given) || !(key in given)) continue;
        context.addIssue({ code: 'custom', path: [...path, key], message });
      }
    };
    refuse(metadata, OWNED.metadata, 'metadata');
    refuse(spec, OWNED.spec, 'spec');
    const containers: unknown[] = Array.isArray(spec?.containers) ? spec.containers : [];
    for (const [index, container] of containers.entries()) {
      if (!isMap(container) || (container.name ?? MAIN_CONTAINER) !== MAIN_CONTAINER) continue;
      refuse(container, OWNED.main, 'spec', 'containers', index);
    }
  });

export const kubernetes = section({ pod: required(pod, EXAMPLE) }).describe(
  "The rest of a pod's settings. Other drivers ignore it",
);

/** An app or a role, written or complete. A role without pod settings has its app's. */
type Owner = { kubernetes?: KubernetesSpec; data?: boolean };

/** Returns the volume that the user has given for a role's `HERDWICK_DATA`, if there is one. */
export function dataVolumeOf(app: Owner, role?: Owner): Record<string, unknown> | undefined {
  const volumes = (role?.kubernetes ?? app.kubernetes)?.pod.spec?.volumes;
  return (Array.isArray(volumes) ? volumes : [])
    .filter(isMap)
    .find(({ name }) => name === DATA_VOLUME);
}

/** Whether a role has data that is tied to one host, and not on a volume that can follow it. */
export function hasDataOnHost(app: Owner, role: Owner): boolean {
  const volume = dataVolumeOf(app, role);
  return !!role.data && (!volume || !!volume.hostPath);
}
