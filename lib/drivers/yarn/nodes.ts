import type { Hadoop } from './hadoop/hadoop.ts';
import type { NodeReport } from './hadoop/records.ts';

/** The RM tells of nodes that come and go, but not of changed labels. */
export const NODES_MAX_AGE_MS = 60_000;

/** The cluster's nodes as the RM last listed them. All runs share it. */
export class Nodes {
  /** Changes whenever a report may have. */
  version = 0;
  #byHost = new Map<string, Map<string, NodeReport>>();
  #listedAt = -Infinity;
  #listing?: Promise<void>;

  constructor(private readonly rm: Hadoop['rm']) {}

  get hosts(): string[] {
    return [...this.#byHost.keys()];
  }

  /** A host has several if its NM came back on another port. */
  on(host: string): NodeReport[] {
    return [...(this.#byHost.get(host)?.values() ?? [])];
  }

  running(hosts = this.hosts): NodeReport[] {
    return hosts.flatMap((host) => this.on(host)).filter(({ state }) => state === 'running');
  }

  async refresh(maxAgeMs: number): Promise<void> {
    if (Date.now() - this.#listedAt < maxAgeMs) return;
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
    const reports = await this.rm.getClusterNodes();
    this.#listedAt = Date.now();
    this.#byHost = new Map();
    this.version++;
    this.update(reports);
  }
}
