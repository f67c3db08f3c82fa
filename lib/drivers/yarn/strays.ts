// Applications of ours that no master serves, because the store has lost their run or its checkpoint.
// Without a checkpoint there are no tokens, so they are found and ended through the RM's client port.
import { pause } from '../../base/clock.ts';
import type { RunRef } from '../../protocol/rm.ts';
import type { Cluster } from './cluster.ts';
import type { Hadoop } from './hadoop/hadoop.ts';
import { parseAppId } from './hadoop/ids.ts';
import type { AppReport, Signal } from './hadoop/records.ts';
import { isRemote } from './refusals.ts';

/** The type of all our applications, by which the RM lists them. */
export const APPLICATION_TYPE = 'herdwick';
/** The start of the tag that names an application's run. */
export const RUN_TAG = 'herdwick-run-';

/** The diagnostics of such an application. */
export const LOST = 'The store lost its run, and its app runs again.';

/** The containers' own grace was lost with their spec, so they get the default of `stop.grace`. */
const GRACE_MS = 30_000;
const LOOK_MS = 250;

/** An NM tries a restarted RM every 30 s by default, and brings its containers when it registers. */
const RESYNC_MS = 60_000;
const RECOVERY_LOOK_MS = 5000;

/** By client, the RM's latest start, and when that was first seen by the monotonic clock. */
const lastStarts = new WeakMap<Hadoop, { rmStart: number; at: number }>();

/** An application of ours, and the run that it is for. */
export interface Owned extends RunRef {
  report: AppReport;
}

/** This deployment's unfinished applications, or only those of one run. */
export async function ownApplications({ hadoop, ownTags }: Cluster, of?: RunRef): Promise<Owned[]> {
  const reports = await hadoop.rm.getApplications(APPLICATION_TYPE, of && RUN_TAG + of.run);
  return reports.flatMap((report) => {
    const run = report.tags.find((tag) => tag.startsWith(RUN_TAG))?.slice(RUN_TAG.length);
    const ours = run && report.tags.some((tag) => ownTags.includes(tag));
    return ours && (!of || of.app === report.name) ? { app: report.name, run, report } : [];
  });
}

/** The ids of an application's live containers, but for its holder. */
export async function containersOf({ rm }: Hadoop, report: AppReport): Promise<string[]> {
  const { id, attempt, unmanaged } = report;
  if (!attempt) return [];
  const holder = unmanaged
    ? undefined
    : (await rm.getApplicationAttemptReport(id, attempt)).container;
  return (await rm.getContainers(id, attempt))
    .map((each) => each.id)
    .filter((each) => each !== holder);
}

/**
 * Whether the RM has restarted so lately that it may not list all of an application's containers.
 * `resyncMs` is how long its NMs are given to bring them.
 */
export async function isRecovering(
  { hadoop, clock }: Cluster,
  { id }: AppReport,
  resyncMs = RESYNC_MS,
): Promise<boolean> {
  // An id holds the time at which the RM that gave it out had started.
  const startOf = (app: string): number => Number(parseAppId(app).clusterTimestamp);
  const rmStart = startOf((await hadoop.rm.getNewApplication()).id);
  let seen = lastStarts.get(hadoop);
  if (seen?.rmStart !== rmStart) lastStarts.set(hadoop, (seen = { rmStart, at: clock.elapsed() }));
  // The first age alone would stay small for as long as our clock is behind the RM's.
  const ageMs = Math.max(clock.now() - rmStart, clock.elapsed() - seen.at);
  return rmStart !== startOf(id) && ageMs < resyncMs;
}

/** How long after the RM was told to kill a container its NM may still have it running. */
export function killTimeMs({ nodeHeartbeatMs }: Cluster): number {
  return 2 * nodeHeartbeatMs + 1000;
}

/**
 * Stops an application's containers, and then kills it. To kill it first would give them no grace,
 * and the RM would at once stop listing those that still run.
 */
export async function endStray(
  cluster: Cluster,
  report: AppReport,
  closed: AbortSignal,
): Promise<void> {
  const { hadoop, clock } = cluster;
  const stages: [Signal, number][] = [
    ['term', GRACE_MS],
    ['kill', killTimeMs(cluster)],
  ];
  while (await isRecovering(cluster, report)) {
    await pause(clock, RECOVERY_LOOK_MS, closed);
    closed.throwIfAborted();
  }
  let live = await containersOf(hadoop, report);
  for (const [signal, waitMs] of stages) {
    for (const id of live) {
      await hadoop.rm.signalToContainer(id, signal).catch((error: unknown) => {
        // It has ended meanwhile.
        if (!isRemote(error)) throw error;
      });
    }
    for (const until = clock.elapsed() + waitMs; live.length > 0 && clock.elapsed() < until;) {
      await pause(clock, LOOK_MS, closed);
      closed.throwIfAborted();
      live = await containersOf(hadoop, report);
    }
  }
  await hadoop.rm.forceKillApplication(report.id, LOST);
}
