// Finds the limit of a queue that holds an application back. A scheduler can accept one, let it
// register, and then grant it nothing because too many others run. For an unmanaged master no
// report or reply says so, on any release. Only the web port's counts of waiting applications do.
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { within } from '../../../base/clock.ts';
import type { WebClient, WebRequest } from './web-client.ts';

/** The deadline for all requests to one RM together. */
const DEADLINE_MS = 10_000;
const NOT_STARTED = 'YARN holds this application back';

/** The application that is waiting. */
export interface Applicant {
  /** The queue as the RM names it, which may differ from what was submitted. */
  queue: string;
  user: string;
  /** Left out, any application of this user in the queue counts. */
  application?: string;
}

/** The RM leaves out an empty list, and some releases give a lone item bare. */
const listOf = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z.preprocess((value) => [value ?? []].flat(), z.array(item));

const AppList = z.object({
  apps: z
    .object({
      app: listOf(
        z.object({
          id: z.string(),
          startedTime: z.number(),
          runningContainers: z.number(),
          memorySeconds: z.number(),
        }),
      ),
    })
    .nullish(),
});

const count = z.number().default(0);
const memory = z.object({ memory: count }).default({ memory: 0 });

const CapacityCounts = z.object({
  queueName: z.string(),
  numApplications: count,
  numActiveApplications: count,
  numPendingApplications: count,
  AMResourceLimit: memory,
  userAMResourceLimit: memory,
  users: z
    .object({
      user: listOf(
        z.object({
          username: z.string(),
          numActiveApplications: count,
          numPendingApplications: count,
        }),
      ),
    })
    .nullish(),
});
type CapacityQueue = z.infer<typeof CapacityCounts> & {
  queues?: { queue: CapacityQueue[] } | null;
};
const CapacityQueue: z.ZodType<CapacityQueue> = CapacityCounts.extend({
  queues: z.lazy(() => z.object({ queue: listOf(CapacityQueue) })).nullish(),
});

const FairCounts = z.object({ queueName: z.string(), maxApps: z.number(), numActiveApps: count });
type FairQueue = z.infer<typeof FairCounts> & { childQueues?: { queue: FairQueue[] } | null };
const FairQueue: z.ZodType<FairQueue> = FairCounts.extend({
  childQueues: z.lazy(() => z.object({ queue: listOf(FairQueue) })).nullish(),
});

const Scheduler = z.object({
  scheduler: z.object({
    schedulerInfo: z.union([z.object({ rootQueue: FairQueue }), CapacityQueue]),
  }),
});

/** Returns one sentence on the limit that holds an application back, if any RM shows one. */
export async function findQueueLimit(
  web: WebClient,
  urls: string[],
  applicant: Applicant,
  headers?: WebRequest['headers'],
): Promise<string | undefined> {
  for (const url of urls) {
    try {
      return await within(web.clock, DEADLINE_MS, (signal) =>
        ask(web, url, applicant, { headers, signal }),
      );
    } catch {
      // This RM is on standby, down, or closed to us. The caller has a vaguer reason to give.
    }
  }
  return undefined;
}

async function ask(
  web: WebClient,
  url: string,
  applicant: Applicant,
  request: WebRequest,
): Promise<string | undefined> {
  const { queue, user, application } = applicant;
  const get = async (path: string, query = {}): Promise<unknown> => {
    const search = new URLSearchParams({ ...query, 'user.name': user });
    const response = await web.send(new URL(`${url}/ws/v1/cluster/${path}?${search}`), request);
    if (response.statusCode === 200) return json(response);
    // A standby redirects to the active RM, which is on our list anyway.
    response.destroy();
    throw new Error(`${url} answered ${response.statusCode}`);
  };

  const filter = { queue, user, states: 'ACCEPTED,RUNNING', deSelects: 'resourceRequests' };
  const live = AppList.parse(await get('apps', filter)).apps?.app ?? [];
  const unserved = live
    .filter((app) => app.runningContainers <= 0 && app.memorySeconds <= 0)
    .sort((a, b) => b.startedTime - a.startedTime);
  const newer = unserved.findIndex(({ id }) => id === (application ?? id));
  // This spares the RM the list of its queues, which can run to megabytes.
  if (newer < 0) return undefined;

  const info = Scheduler.parse(await get('scheduler')).scheduler.schedulerInfo;
  if ('rootQueue' in info) return fairLimit(info.rootQueue, queue);
  return capacityLimit(info, applicant, { live: live.length, newer });
}

/**
 * Applications are activated in order of arrival, so those that wait are the newest. `live` counts
 * the user's in this queue, and `newer` those among them that came later and have had no container.
 */
function capacityLimit(
  root: CapacityQueue,
  { queue, user }: Applicant,
  { live, newer }: { live: number; newer: number },
): string | undefined {
  // Before 3.4 the RM calls a queue by the last part of its path.
  const [path, leaf] =
    capacityLeaves(root).find(([path, { queueName }]) => [path, queueName].includes(queue)) ?? [];
  if (!leaf) return undefined;
  const mine = leaf.users?.user.find(({ username }) => username === user);
  const pending = mine?.numPendingApplications ?? 0;
  // Those over max-parallel-apps count as neither active nor pending.
  const surplus = Math.min(
    leaf.numApplications - leaf.numActiveApplications - leaf.numPendingApplications,
    live - (mine?.numActiveApplications ?? 0) - pending,
  );
  if (newer < surplus) {
    return (
      `${NOT_STARTED}, as queue ${path}, a parent of it or user ${user} runs as many as it may: ` +
      'stop one, or raise max-parallel-apps in capacity-scheduler.xml.'
    );
  }
  if (newer >= Math.max(surplus, 0) + pending) return undefined;
  const [all, each] = [leaf.AMResourceLimit.memory, leaf.userAMResourceLimit.memory];
  const limit = each < all ? `${all} MiB, and ${each} MiB for each user` : `${all} MiB`;
  return (
    `${NOT_STARTED}, as queue ${path} is at its limit for application masters (${limit}): stop ` +
    `another application there, or raise yarn.scheduler.capacity.${path}.maximum-am-resource-percent.`
  );
}

function capacityLeaves(queue: CapacityQueue, path = queue.queueName): [string, CapacityQueue][] {
  const children = queue.queues?.queue ?? [];
  if (children.length === 0) return [[path, queue]];
  return children.flatMap((child) => capacityLeaves(child, `${path}.${child.queueName}`));
}

/**
 * Finds the Fair Scheduler's limit. Only maxRunningApps counts: maxAMShare does not apply to an
 * unmanaged master, and a user's own limit is shown nowhere.
 */
function fairLimit(ancestor: FairQueue, queue: string): string | undefined {
  const { queueName, maxApps, childQueues } = ancestor;
  if (!`${queue}.`.startsWith(`${queueName}.`)) return undefined;
  if (countActive(ancestor) < maxApps) {
    return childQueues?.queue.map((child) => fairLimit(child, queue)).find(Boolean);
  }
  return (
    `${NOT_STARTED}, as queue ${queueName} may run only ${maxApps} at once: stop another ` +
    "application there, or raise the queue's maxRunningApps in the Fair Scheduler's allocation file."
  );
}

function countActive({ numActiveApps, childQueues }: FairQueue): number {
  return (childQueues?.queue ?? []).reduce((sum, child) => sum + countActive(child), numActiveApps);
}
