// Ends applications that no run owns any more. One with a holder never expires, so if its run was
// destroyed or started anew while no sidecar ran, and its checkpoint went too, it must be sought
// out.
import { pause } from '../../../base/clock.ts';
import type { RunRef } from '../../../protocol/rm.ts';
import { sentence } from '../../kit/sentence.ts';
import { backOff } from '../polling.ts';
import type { Cluster } from '../cluster.ts';
import type { AppReport } from '../hadoop/records.ts';
import { isRecovering, ownApplications } from '../strays.ts';

const AGAIN_MS = 600_000;
const NODE_EXPIRY = ['yarn.nm.liveness-monitor.expiry-interval-ms', 600_000] as const;

/** What the search for leftovers needs from the sidecar and the driver. */
export interface Tidying {
  /** Returns those of the runs that the functions say are over. */
  ended(runs: RunRef[]): Promise<RunRef[]>;
  warn(message: string): void;
  /** Whether a master of ours is still ending that run properly. */
  isServed(run: RunRef): boolean;
  closed: AbortSignal;
}

/**
 * Looks for leftovers now and then, until closed. It ends empty ones, and warns once of the others.
 */
export async function clearLeftovers(cluster: Cluster, tidying: Tidying): Promise<void> {
  const { closed, warn } = tidying;
  const { clock } = cluster;
  const named = new Set<string>();
  for (let failures = 0; !closed.aborted;) {
    // Each run's own calls report an RM or functions that cannot be reached.
    const leftovers = await findLeftovers(cluster, tidying).catch(() => undefined);
    for (const report of leftovers ?? []) {
      const { id, name } = report;
      const kept = await endIfEmpty(cluster, report).catch(sentence);
      if (!kept || named.has(id) || closed.aborted) continue;
      named.add(id);
      warn(
        `${name}: The functions no longer know the run of ${id}. ${kept} ` +
          `To end it: yarn application -kill ${id}`,
      );
    }
    failures = leftovers ? 0 : failures + 1;
    await (leftovers ? pause(clock, AGAIN_MS, closed) : backOff(clock, failures, closed));
  }
}

async function findLeftovers(cluster: Cluster, tidying: Tidying): Promise<AppReport[]> {
  const ours = (await ownApplications(cluster)).filter(({ report }) => !report.unmanaged);
  const over = new Set(await tidying.ended(ours));
  return ours
    .filter((each) => over.has(each) && !tidying.isServed(each))
    .map(({ report }) => report);
}

/**
 * Ends an application that has only its holder, or else returns why it is kept. The run may be
 * unknown because the store was lost, and that must stop no container.
 */
async function endIfEmpty(cluster: Cluster, report: AppReport): Promise<string | undefined> {
  const { rm, config } = cluster.hadoop;
  const { id, attempt } = report;
  if (await isRecovering(cluster, report, config.getNumber(...NODE_EXPIRY))) {
    return 'The ResourceManager has restarted, and may not yet know all of its containers.';
  }
  const { container: holder } = await rm.getApplicationAttemptReport(id, attempt);
  const live = await rm.getContainers(id, attempt);
  // A later attempt lists the containers that it takes over only once the scheduler has added it.
  if (live.some((each) => each.id !== holder) || (attempt > 1 && live.length === 0)) {
    return 'Its containers are left to run on.';
  }
  await rm.forceKillApplication(id, 'Its run ended while no sidecar served it.');
  return undefined;
}
