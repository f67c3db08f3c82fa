// The numbers of a pod's ports. An instance has the same ones in every pod, unless its node objects.
import type { CommandOf } from '../../protocol/rm.ts';
import { MAIN_CONTAINER } from '../../spec/spec.ts';
import { FIRST_PORT, PORT_COUNT } from '../kit/port-range.ts';
import { digest } from './names.ts';
import type { Settings } from './overlay.ts';
import type { PodView } from './pod-view.ts';

type Request = CommandOf<'request'>;
type Ports = Record<string, number>;

/** Only root may listen below this. A port that was once fixed there is not chosen again. */
const FIRST_UNPRIVILEGED = 1024;

const NO_FREE_PORTS = /didn't have free ports/;
const IN_USE = /address (already )?in use|EADDRINUSE/i;

/** Whether the spec puts the pod on its node's network. */
export function usesHostNetwork({ kubernetes }: Request): boolean {
  return kubernetes?.pod.spec?.hostNetwork === true;
}

/** Whether the pod is on the host's network, and has no helper container that may serve its ports. */
export function isAloneOnHostPorts(request: Request): boolean {
  const listed = (key: string): (Settings | null)[] => {
    const list = request.kubernetes?.pod.spec?.[key];
    return Array.isArray(list) ? list : [];
  };
  const helped =
    listed('containers').some((each) => (each?.name ?? MAIN_CONTAINER) !== MAIN_CONTAINER) ||
    listed('initContainers').some((each) => each?.restartPolicy === 'Always');
  return usesHostNetwork(request) && request.ports.length > 0 && !helped;
}

/**
 * Chooses a pod's ports.
 *
 * A pod has every port to itself, so new numbers come from its instance's name. On the host's
 * network they come from the pod's name instead, so that numbers which were taken do not return.
 */
export function portsFor(pod: string, app: string, request: Request): Ports {
  const { instance, ports: wanted, lastPorts = {} } = request;
  const given = new Map<string, number>();
  for (const port of wanted) if (typeof port !== 'string') given.set(port.name, port.port);
  const isFree = (port: number): boolean => ![...given.values()].includes(port);
  const chosen = wanted.filter((port) => typeof port === 'string');
  for (const name of chosen) {
    const last = (Object.hasOwn(lastPorts, name) && lastPorts[name]) || 0;
    if (last >= FIRST_UNPRIVILEGED && isFree(last)) given.set(name, last);
  }
  const seed = usesHostNetwork(request) ? [pod] : [app, instance];
  for (const name of chosen.toSorted()) {
    for (let n = parseInt(digest(...seed, name), 16); !given.has(name); n++) {
      const port = FIRST_PORT + (n % PORT_COUNT);
      if (isFree(port)) given.set(name, port);
    }
  }
  return Object.fromEntries(given);
}

/** Remembers the ports that pods on a host's network found taken, so that they are not kept. */
export class TakenPorts {
  /** By instance. */
  readonly #taken = new Map<string, Ports>();

  /** The scheduler knows only of other pods' ports. The supervisor, or a crash, tells of the rest. */
  saw({ terms, ending }: PodView): void {
    const inUse = ending?.cause === 'port-taken' || IN_USE.test(ending?.message ?? '');
    if (terms.keptHostPorts && inUse) this.#taken.set(terms.instance, terms.ports);
  }

  /** Gives the pod's ports up, and says so, if they are what keeps it from a node. */
  giveUp({ terms, wait }: PodView): boolean {
    if (!terms.keptHostPorts || !NO_FREE_PORTS.test(wait?.words ?? '')) return false;
    this.#taken.set(terms.instance, terms.ports);
    return true;
  }

  /** The request without its `lastPorts`, if those were found taken. */
  amend(request: Request): Request {
    const taken = this.#taken.get(request.instance) ?? {};
    const stale = request.ports.some(
      (name) =>
        typeof name === 'string' &&
        Object.hasOwn(taken, name) &&
        taken[name] === request.lastPorts?.[name],
    );
    return stale ? { ...request, lastPorts: undefined } : request;
  }
}

/** Whether a pod on the host's network has a port from `lastPorts`, which may have been taken since. */
export function keepsHostPorts(request: Request, ports: Ports): boolean {
  const isKept = (port: Request['ports'][number]): boolean =>
    typeof port === 'string' && ports[port] === request.lastPorts?.[port];
  return usesHostNetwork(request) && request.ports.some(isKept);
}
