import type { EventOf, HostReport } from '../../protocol/rm.ts';
import type { Resource } from './hadoop/records.ts';
import type { Nodes } from './nodes.ts';

/** Each host is a row in the app's state, so an app that does not choose hosts hears of few. */
const SAMPLE = 100;

/** A restarted RM lists no node until each has found it again. */
const MISSING_MS = 30_000;

/** Keeps one run's functions told of the hosts that matter to it. */
export class HostReports {
  readonly #watched = new Set<string>();
  readonly #reported = new Map<string, string>();
  readonly #missingSince = new Map<string, number>();
  #reportedMax?: string;
  #seenVersion?: number;
  #all = false;

  constructor(
    private readonly nodes: Nodes,
    private readonly holdsContainer: (host: string) => boolean,
  ) {}

  /** The run has asked for this host, or gained or lost a container on it. */
  watch(host: string): void {
    this.#watched.add(host);
    this.#seenVersion = undefined;
  }

  watchAll(): void {
    if (!this.#all) this.#seenVersion = undefined;
    this.#all = true;
  }

  /** What has changed since the last call, if anything. */
  news({ memoryMb, vcores }: Resource): EventOf<'hosts'> | undefined {
    const max = { memoryMb, vcores };
    const settled = this.#seenVersion === this.nodes.version && this.#missingSince.size === 0;
    const hosts = settled ? [] : this.#changed();
    if (hosts.length === 0 && this.#reportedMax === JSON.stringify(max)) return undefined;
    this.#reportedMax = JSON.stringify(max);
    return { type: 'hosts', hosts, max };
  }

  #changed(): HostReport[] {
    this.#seenVersion = this.nodes.version;
    const running = this.nodes.running();
    for (const { host } of this.#all ? running : running.slice(0, SAMPLE)) this.#watched.add(host);
    return [...this.#watched].flatMap((host) => {
      const report = this.#reportOn(host);
      if (!report || this.#reported.get(host) === JSON.stringify(report)) return [];
      this.#reported.set(host, JSON.stringify(report));
      return report;
    });
  }

  #reportOn(host: string): HostReport | undefined {
    const nodes = this.nodes.on(host);
    if (nodes.length === 0) {
      if (this.nodes.trouble) return undefined;
      const since = this.#missingSince.get(host) ?? Date.now();
      this.#missingSince.set(host, since);
      if (Date.now() - since < MISSING_MS) return undefined;
    } else this.#missingSince.delete(host);

    // A draining node lets its containers run on, and calling it unusable would have them replaced.
    const node = nodes.find(
      ({ state }) =>
        state === 'running' || (state === 'decommissioning' && this.holdsContainer(host)),
    );
    return node
      ? { host, usable: true, label: node.labels[0], rack: node.rack }
      : { host, usable: false };
  }
}
