// Where to tell YARN that a request may go. The functions have decided what is allowed; this only
// narrows it, to get round what YARN's schedulers do badly or cannot know.
import type { CommandOf } from '../../protocol/rm.ts';
import { fixedPorts } from '../kit/port-book.ts';
import type { Target } from './ask-rows.ts';
import type { NodeReport } from './hadoop/records.ts';
import type { Nodes } from './nodes.ts';
import type { Ports } from './ports.ts';

/** The most hosts that an ask names when it has to list those that it may use. */
const MAX_NAMED = 50;

type Request = CommandOf<'request'>;

/**
 * Where a request is asked for, or that it is held back and why. A `narrowed` target was our own
 * choice, and is given up if it is not met soon.
 */
export type Course = (Target & { narrowed?: 'one' | 'many' }) | { held: string | undefined };

interface Conditions {
  nodes: Nodes;
  ports: Ports;
  blacklist: ReadonlySet<string>;
  /** The blacklisted hosts that the sidecar cannot reach, which not even a strict ask may have. */
  silent: ReadonlySet<string>;
  /** Some blacklisted host is open at the RM, for a request that insists on it. */
  blacklistHasGaps: boolean;
  /**
   * More open requests than nodes. Before Hadoop 3.5 those are granted one per node heartbeat, and
   * ones that name a host a hundred times as fast.
   */
  burst: boolean;
}

/** Steers one round of asks, over which it shares the nodes out. */
export class Steering {
  readonly #booked = new Map<NodeReport, { asks: number; memoryMb: number; ports: Set<number> }>();
  #running?: NodeReport[];

  constructor(private readonly conditions: Conditions) {}

  /**
   * Decides where to ask. `mayPick` is false once a node that was picked for the request has let it
   * down.
   */
  courseOf(request: Request, mayPick: boolean): Course {
    return request.relax ? this.#relaxed(request, mayPick) : this.#strict(request, mayPick);
  }

  #strict(request: Request, mayPick: boolean): Course {
    const fixed = fixedPorts(request.ports);
    const reached = request.hosts.filter((host) => !this.conditions.silent.has(host));
    const named = this.conditions.nodes.running(reached);
    const free = named.filter(({ host }) => !this.conditions.ports.clash(host, fixed));
    if (!free[0]) return { held: named[0] && inUse(fixed, 'the hosts that it must run on') };
    // A node of a partition serves only asks that name the partition.
    const wanted = request.label ?? '';
    const label = free.some((node) => partitionOf(node) === wanted) ? wanted : partitionOf(free[0]);
    const nodes = free.filter((node) => partitionOf(node) === label);
    // Among several hosts, those that are not blacklisted get the first chance.
    const trusted = nodes.filter(({ host }) => !this.conditions.blacklist.has(host));
    if (mayPick && trusted.length > 0 && trusted.length < nodes.length) {
      return { nodes: trusted, strict: true, label, narrowed: 'one' };
    }
    // A host whose port is in use, or whose NM is down, may serve by the next try.
    const partial = new Set(free.map(({ host }) => host)).size < request.hosts.length;
    return { nodes, strict: true, label, narrowed: partial ? 'many' : undefined };
  }

  #relaxed(request: Request, mayPick: boolean): Course {
    const { nodes, ports, blacklist, blacklistHasGaps, burst } = this.conditions;
    const { label } = request;
    const fixed = fixedPorts(request.ports);
    const allowed = (node: NodeReport): boolean =>
      !blacklist.has(node.host) && partitionOf(node) === (label ?? '');
    const preferred = nodes.running(request.hosts).filter(allowed);
    const open = { nodes: preferred, strict: false, label };
    if (!blacklistHasGaps && fixed.length === 0 && !(burst && mayPick && preferred.length === 0))
      return open;

    const all = (this.#running ??= nodes.running()).filter(allowed);
    const eligible = all.filter(({ host }) => !ports.clash(host, fixed));
    const picked = mayPick && this.#pick(request, fixed, eligible);
    if (picked) return { nodes: [picked], strict: true, label, narrowed: 'one' };
    if (!blacklistHasGaps && eligible.length === all.length) return open;
    if (eligible.length === 0)
      return { held: all[0] && inUse(fixed, 'every host that it may use') };
    const roomiest = eligible.sort((a, b) => this.#room(b) - this.#room(a)).slice(0, MAX_NAMED);
    return { nodes: roomiest, strict: true, label, narrowed: 'many' };
  }

  /** The node with room that has had the fewest of this round, so that they start side by side. */
  #pick(request: Request, fixed: number[], nodes: NodeReport[]): NodeReport | undefined {
    const asks = (node: NodeReport): number => this.#booked.get(node)?.asks ?? 0;
    let best: NodeReport | undefined;
    for (const node of nodes) {
      if (this.#room(node) < request.memoryMb) continue;
      if ((node.capability.gpus ?? 0) < (request.gpus ?? 0)) continue;
      if (fixed.some((port) => this.#booked.get(node)?.ports.has(port))) continue;
      if (!best || (asks(node) - asks(best) || this.#room(best) - this.#room(node)) < 0)
        best = node;
    }
    if (!best) return undefined;
    const booked = this.#booked.get(best) ?? { asks: 0, memoryMb: 0, ports: new Set() };
    booked.asks++;
    booked.memoryMb += request.memoryMb;
    for (const port of fixed) booked.ports.add(port);
    this.#booked.set(best, booked);
    return best;
  }

  #room(node: NodeReport): number {
    return node.capability.memoryMb - node.used.memoryMb - (this.#booked.get(node)?.memoryMb ?? 0);
  }
}

const partitionOf = ({ labels }: NodeReport): string => labels[0] ?? '';

function inUse(ports: number[], where: string): string {
  return `Port ${ports.join(' or ')} is in use on ${where}.`;
}
