// The cluster's nodes, as hosts. All runs share them.
import type { EventOf } from '../../protocol/rm.ts';
import type { Client } from './api/client.ts';
import { Mirror } from './api/mirror.ts';
import { conditionOf, type Node, type Taint } from './api/objects.ts';
import { NODE_KINDS, NODE_LABEL, NODE_POOL } from './names.ts';
import { isBarring } from './taints.ts';

export type Size = NonNullable<EventOf<'hosts'>['max']>;

export type Kind = Record<string, string | undefined>;

const MEBIBYTE = 2 ** 20;

export interface NodeView extends Size {
  host: string;
  down: boolean;
  /** It keeps its pods, but takes no new ones. */
  cordoned: boolean;
  /** Those that keep out a pod which does not tolerate them. */
  taints: Taint[];
  label?: string;
  /** Its labels of `NODE_KINDS`. */
  kind: Kind;
}

export class Nodes {
  readonly mirror: Mirror<Node, NodeView>;
  /** Changes whenever a report may have. */
  version = 0;
  #karpenter?: { version: number; seen: boolean };
  #max?: { version: number; size?: Size };

  constructor(
    client: Client,
    watchMs: number,
    /** Stands in for the nodes that an autoscaler could add. */
    private readonly largest: Partial<Size>,
    stir: () => void,
  ) {
    const changed = (view: NodeView, before?: NodeView): void => {
      if (JSON.stringify(view) === JSON.stringify(before)) return;
      this.version++;
      stir();
    };
    const reactions = { changed, removed: changed, troubleChanged: stir };
    this.mirror = new Mirror(client, { path: '/api/v1/nodes', watchMs, view, ...reactions });
  }

  /** Of all nodes, so that a role does not become too large while the largest is away. */
  get max(): Size | undefined {
    if (this.#max?.version === this.version) return this.#max.size;
    const most = (key: keyof Size): number =>
      this.largest[key] ??
      [...this.mirror.all()].reduce((max, node) => Math.max(max, node[key]), 0);
    const size = { memoryMb: most('memoryMb'), vcores: most('vcores') };
    this.#max = { version: this.version, size: size.memoryMb && size.vcores ? size : undefined };
    return this.#max.size;
  }

  /** Whether Karpenter has made any of them. */
  get hasKarpenter(): boolean {
    if (this.#karpenter?.version !== this.version) {
      const seen = [...this.mirror.all()].some(({ kind }) => kind[NODE_POOL] !== undefined);
      this.#karpenter = { version: this.version, seen };
    }
    return this.#karpenter.seen;
  }

  /** Of those hosts that still exist. */
  kindsOf(hosts: string[]): Kind[] {
    return hosts.map((host) => this.mirror.get(host)?.kind).filter((kind) => kind !== undefined);
  }

  isDown(host: string): boolean {
    return this.mirror.get(host)?.down ?? true;
  }
}

function view(node: Node): NodeView {
  const { metadata, spec: { unschedulable = false, taints = [] } = {}, status } = node;
  const cores = quantity(status?.allocatable?.cpu);
  return {
    host: metadata.name,
    down: (conditionOf(node, 'Ready')?.status ?? 'True') !== 'True',
    cordoned: unschedulable,
    taints: taints.filter(isBarring),
    label: metadata.labels?.[NODE_LABEL],
    kind: Object.fromEntries(NODE_KINDS.map((key) => [key, metadata.labels?.[key]])),
    memoryMb: Math.floor(quantity(status?.allocatable?.memory) / MEBIBYTE),
    // Under one core, the default size would be too large even if `kubernetes.pod` asks for less.
    vcores: cores && Math.max(1, cores),
  };
}

/** Such as `3920m`, `16393204Ki`, `16G` or `1e9`. */
export function quantity(text = '0'): number {
  const [, number, prefix, binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(text) ?? [];
  if (prefix === 'm') return Number(number) / 1000;
  const power = prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0;
  return Number(number) * (binary ? 1024 : 1000) ** power || 0;
}
