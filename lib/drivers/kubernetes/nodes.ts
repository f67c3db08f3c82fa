// The cluster's nodes, as hosts. All runs share them.
import type { EventOf, HostReport } from '../../protocol/rm.ts';
import type { Client } from './api/client.ts';
import { Mirror } from './api/mirror.ts';
import { conditionOf, type Node } from './api/objects.ts';
import { NODE_LABEL } from './names.ts';

export type Size = NonNullable<EventOf<'hosts'>['max']>;

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const MEBIBYTE = 2 ** 20;

interface NodeView extends Size {
  host: string;
  down: boolean;
  /** It keeps its pods, but takes no new ones. */
  closed: boolean;
  label?: string;
  rack?: string;
}

export class Nodes {
  readonly mirror: Mirror<Node, NodeView>;
  /** Changes whenever a report may have. */
  version = 0;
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

  /** Those that take new pods. */
  get open(): NodeView[] {
    return [...this.mirror.all()].filter(({ down, closed }) => !down && !closed);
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

  isDown(host: string): boolean {
    return this.mirror.get(host)?.down ?? true;
  }

  /** A cordoned node lets its pods run on, and calling it unusable would have them replaced. */
  reportOn(host: string, holdsContainer: () => boolean): HostReport {
    const { down = true, closed, label, rack } = this.mirror.get(host) ?? {};
    const usable = !down && (!closed || holdsContainer());
    return usable ? { host, usable, label, rack } : { host, usable };
  }
}

function view(node: Node): NodeView {
  const { metadata, spec: { unschedulable = false, taints = [] } = {}, status } = node;
  return {
    host: metadata.name,
    down: (conditionOf(node, 'Ready')?.status ?? 'True') !== 'True',
    closed: unschedulable || taints.some(({ key }) => key === CONTROL_PLANE),
    label: metadata.labels?.[NODE_LABEL],
    rack: metadata.labels?.['topology.kubernetes.io/zone'],
    memoryMb: Math.floor(quantity(status?.allocatable?.memory) / MEBIBYTE),
    vcores: Math.floor(quantity(status?.allocatable?.cpu)),
  };
}

/** Such as `3920m`, `16393204Ki`, `16G` or `1e9`. */
export function quantity(text = '0'): number {
  const [, number, prefix, binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(text) ?? [];
  if (prefix === 'm') return Number(number) / 1000;
  const power = prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0;
  return Number(number) * (binary ? 1024 : 1000) ** power || 0;
}
