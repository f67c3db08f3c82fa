// What workers have registered in ZooKeeper, as the sidecar reports it and status shows it.
import { z } from 'zod';
import { listOf } from './bounded.ts';

/** The most ranks and groups together in one event, so that it always fits in a commit. */
export const MAX_REGISTRY_ENTRIES = 100;

/** The most ranks in one run. */
export const MAX_RANKS = 100_000;

/** The most groups of workers in one run. */
export const MAX_GROUPS = 1000;

/** The form of a group's name. */
export const GROUP_NAME = /^[\w-]{1,64}$/;

/** The longest address that a worker may register. */
export const MAX_ADDRESS_CHARS = 300;

/** A number that a worker has taken in ZooKeeper, and who took it. */
export const Rank = z.object({
  rank: z.int().nonnegative(),
  live: z.boolean().describe('False while no process holds it'),
  instance: z.string().max(255).optional(),
  address: z.string().max(MAX_ADDRESS_CHARS).optional(),
  pid: z.int().optional(),
});
export type Rank = z.infer<typeof Rank>;

/** What has become of the members of one group of workers. */
export const GroupCounts = z.object({
  live: z.int().nonnegative(),
  finished: z.int().nonnegative().describe('Members that left'),
  crashed: z.int().nonnegative().describe('Members whose session ended before they left'),
});
export type GroupCounts = z.infer<typeof GroupCounts>;

/** The ranks and groups that have changed. */
export const RegistryNews = z.object({
  reset: z.boolean().optional().describe('Forget all that was reported before'),
  ranks: listOf(Rank, MAX_REGISTRY_ENTRIES).default([]),
  groups: listOf(
    GroupCounts.extend({ group: z.string().regex(GROUP_NAME) }),
    MAX_REGISTRY_ENTRIES,
  ).default([]),
});
export type RegistryNews = z.infer<typeof RegistryNews>;

/** A ready container, as it is published for discovery. */
export const ReadyEndpoint = z.object({
  container: z.string(),
  instance: z.string(),
  role: z.string(),
  host: z.string(),
  address: z.string().describe('What to connect to: the host, unless the RM said otherwise'),
  ports: z.record(z.string(), z.int()),
});
export type ReadyEndpoint = z.infer<typeof ReadyEndpoint>;
