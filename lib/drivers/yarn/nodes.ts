// Keeps the RM's list of nodes.
import type { Clock } from '../../base/clock.ts';
import { sentence } from '../kit/sentence.ts';
import type { Hadoop } from './hadoop/hadoop.ts';
import { parseNodeId } from './hadoop/ids.ts';
import type { NodeReport, NodeState } from './hadoop/records.ts';

/** How old the list may get. Heartbeats tell of nodes that come and go, but not of changed labels. */
export const NODES_MAX_AGE_MS = 60_000;
const RETRY_MS = 5000;

/** Such a node must register again before it gets a container. */
const GONE: NodeState[] = ['lost', 'shutdown', 'decommissioned', 'rebooted'];

/** The cluster's nodes as the RM last listed them. All runs share it. */
export class Nodes {
  /** Changes whenever a report may have. */
  version = 0;
  /** The list is no older than this. */
  listedAt = -Infinity;
  /** Why the last listing failed. */
  trouble?: string;
  #byHost = new Map<string, Map<string, NodeReport>>();
  #triedAt = -Infinity;
  #listing?: Promise<void>;

  constructor(
    private readonly rm: Hadoop['rm'],
    private readonly clock: Clock,
  ) {}

  get hosts(): string[] {
    return [...this.#byHost.keys()];
  }

  /** Returns a host's nodes. It has several if its NM came back on another port. */
  on(host: string): NodeReport[] {
    return [...(this.#byHost.get(host)?.values() ?? [])];
  }

  running(hosts = this.hosts): NodeReport[] {
    return hosts.flatMap((host) => this.on(host)).filter(({ state }) => state === 'running');
  }

  isGone(id: string): boolean {
    const node = this.#byHost.get(parseNodeId(id).host)?.get(id);
    return !node || GONE.includes(node.state);
  }

  /**
   * Lists the nodes, unless that was tried within `maxAgeMs`. It never rejects: it uses the RM's
   * client port, whose faults must not stop the heartbeats.
   */
  async refresh(maxAgeMs: number): Promise<void> {
    if (
      this.clock.elapsed() - this.#triedAt <
      Math.min(maxAgeMs, this.trouble ? RETRY_MS : Infinity)
    )
      return;
    await (this.#listing ??= this.#list().finally(() => (this.#listing = undefined)));
  }

  update(reports: NodeReport[]): void {
    for (const report of reports) {
      const nodes = this.#byHost.get(report.host) ?? new Map<string, NodeReport>();
      this.#byHost.set(report.host, nodes.set(report.node, report));
      this.version++;
    }
  }

  async #list(): Promise<void> {
    const askedAt = this.clock.elapsed();
    try {
      const reports = await this.rm.getClusterNodes();
      [this.listedAt, this.trouble, this.#byHost] = [askedAt, undefined, new Map()];
      this.version++;
      this.update(reports);
    } catch (error) {
      this.trouble = sentence(error);
    }
    this.#triedAt = this.clock.elapsed();
  }
}
