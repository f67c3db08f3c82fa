// What a pod's status means for its container.
import { MAIN_CONTAINER } from '../../spec/spec.ts';
import { conditionOf, type Pod, type Toleration } from './api/objects.ts';
import { type PodEnding, endingOf, isFinal, type Removal, removalOf, startOf } from './endings.ts';
import { LABEL, NUDGE, type PodTerms, termsOf } from './names.ts';

/** Any other reason to wait is a fault, though one that the kubelet goes on retrying. */
const ON_ITS_WAY = ['ContainerCreating', 'PodInitializing'];

/** A kubelet shows each failed pull, and then its back-off, which stays while the next pull runs. */
const PULLING: Record<string, Wait['on']> = {
  ErrImagePull: 'failed-pull',
  RegistryUnavailable: 'failed-pull',
  SignatureValidationFailed: 'failed-pull',
  ImagePullBackOff: 'next-pull',
};

/** What a pod that has not started waits for, and the words for status. */
export interface Wait {
  on: 'room' | 'node' | 'launch' | 'secret' | 'failed-pull' | 'next-pull' | 'fault';
  words: string;
}

/** What the driver keeps of a pod. */
export interface PodView {
  name: string;
  uid: string;
  version: string;
  owner?: string;
  store?: string;
  terms: PodTerms;
  /** The pod's node, once it is bound. */
  host?: string;
  address?: string;
  /** The scheduler has found no node for it. */
  unschedulable: boolean;
  /** Its launch's Secrets have been made. */
  nudged: boolean;
  /** Its instance's stable name leads to it, once it has an address. */
  listed: boolean;
  /** Its tolerations, with those that admission has added. */
  tolerations?: Toleration[];
  /** Before its start: what it waits for. Nothing while an init container runs. */
  wait?: Wait;
  startedAt?: number;
  /** Its probe passes. */
  ready: boolean;
  /** When `ready` last changed, by the node's clock. */
  readyChangedAt?: number;
  /** The command has ended, though the pod may not have. */
  stopped: boolean;
  /** Once it is being deleted: when its grace ends, and its ending if no better is ever known. */
  removal?: Removal;
  ending?: PodEnding;
  /** It has ended, and may have been evicted for its use of disk with nothing in its status to say so. */
  mayBeEvicted: boolean;
}

/** Reads a pod, or gives nothing if it is not ours. */
export function viewOf(pod: Pod): PodView | undefined {
  const terms = termsOf(pod);
  if (!terms) return undefined;
  const { name, uid, resourceVersion: version, labels, annotations } = pod.metadata;
  const main = pod.status?.containerStatuses?.find((each) => each.name === MAIN_CONTAINER);
  const startedAt = startOf(main);
  const readiness = conditionOf(pod, 'Ready');
  const ending = endingOf(pod, main);
  return {
    name,
    uid,
    version,
    terms,
    startedAt,
    owner: labels?.[LABEL.owner],
    store: labels?.[LABEL.store],
    host: pod.spec.nodeName,
    address: pod.status?.podIP,
    unschedulable: conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable',
    nudged: annotations?.[NUDGE] !== undefined,
    listed: labels?.[LABEL.listed] !== undefined && !isFinal(pod),
    tolerations: pod.spec.tolerations,
    wait: startedAt === undefined ? waitOf(pod, terms) : undefined,
    ready: readiness?.status === 'True',
    readyChangedAt: Date.parse(readiness?.lastTransitionTime ?? '') || undefined,
    stopped: main?.state?.terminated !== undefined,
    removal: removalOf(pod),
    ending,
    mayBeEvicted: ending !== undefined && !ending.cause && !ending.exitCode && hasDiskLimit(pod),
  };
}

/** Whether the pod's use of disk is limited, if only by a LimitRange that admission has applied. */
function hasDiskLimit({
  spec: { containers = [], initContainers = [], volumes = [] },
}: Pod): boolean {
  return (
    [...containers, ...initContainers].some(
      (each) => each.resources?.limits?.['ephemeral-storage'],
    ) || volumes.some(({ emptyDir }) => emptyDir?.sizeLimit)
  );
}

function waitOf(pod: Pod, { secret }: PodTerms): PodView['wait'] {
  const { nodeName } = pod.spec;
  if (!nodeName) {
    const { message = 'no scheduler has looked at it.' } = conditionOf(pod, 'PodScheduled') ?? {};
    return { on: 'room', words: `Kubernetes has not placed its pod: ${message}` };
  }
  const { initContainerStatuses: inits = [], containerStatuses: others = [] } = pod.status ?? {};
  const main = others.filter(({ name }) => name === MAIN_CONTAINER);
  for (const { state } of [...inits, ...main]) {
    const { reason, message = '' } = state?.waiting ?? {};
    if (!reason || ON_ITS_WAY.includes(reason)) continue;
    const held = reason === 'CreateContainerConfigError' && message.includes(`secret "${secret}`);
    const lacking = pod.metadata.annotations?.[NUDGE] ? 'secret' : 'launch';
    const on = held && message.includes('not found') ? lacking : (PULLING[reason] ?? 'fault');
    return { on, words: `${reason} on ${nodeName}: ${message}` };
  }
  if (inits.some(({ state }) => state?.running)) return undefined;
  const words = `${nodeName} is setting its pod up. If that lasts, see: kubectl describe pod -n ${pod.metadata.namespace} ${pod.metadata.name}`;
  return { on: 'node', words };
}
