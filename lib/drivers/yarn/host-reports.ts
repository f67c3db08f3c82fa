// Turns the RM's list of nodes into the hosts that a run's functions are told of.
import type { Clock } from '../../base/clock.ts';
import type { HostReport } from '../../protocol/rm.ts';
import { HostNews } from '../kit/host-news.ts';
import type { Nodes } from './nodes.ts';

/**
 * How long a host may go unlisted and not count as unusable. A restarted RM lists no node until it
 * registers.
 */
const MISSING_MS = 30_000;

/** Returns one run's source of `hosts` events. */
export function hostReports(
  nodes: Nodes,
  clock: Clock,
  holdsContainer: (host: string) => boolean,
): HostNews {
  const missingSince = new Map<string, number>();

  function reportOn(host: string): HostReport | undefined {
    const onHost = nodes.on(host);
    if (onHost.length === 0) {
      if (nodes.trouble) return undefined;
      const since = missingSince.get(host) ?? clock.elapsed();
      missingSince.set(host, since);
      if (clock.elapsed() - since < MISSING_MS) return undefined;
    } else missingSince.delete(host);

    // A draining node lets its containers run on, and calling it unusable would have them replaced.
    const node = onHost.find(
      ({ state }) => state === 'running' || (state === 'decommissioning' && holdsContainer(host)),
    );
    return node ? { host, usable: true, label: node.labels[0] } : { host, usable: false };
  }

  const offered = (): string[] => nodes.running().map(({ host }) => host);
  return new HostNews({ source: nodes, offered, reportOn });
}
