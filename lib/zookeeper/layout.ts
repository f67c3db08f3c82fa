// Where things are in ZooKeeper, and what they hold. docs/reference/znodes.md is the contract.
import { z } from 'zod';
import { MAX_ADDRESS_CHARS, MAX_RANKS } from '../protocol/registry.ts';

/**
 * The folder of a cluster's sidecars. No app can have this name, as an app's starts with a letter.
 */
export const SIDECARS = '_sidecars';

/** The form of one name in a path. It keeps out `/`, `..` and the `@` that divides some names. */
const SEGMENT = /^[\w-]{1,128}$/;

/** The name of a worker's process: its instance, and perhaps a dot and a name of its own. */
export const PROCESS_NAME = /^[\w-]{1,128}(\.[\w-]{1,64})?$/;

export interface RunId {
  cluster: string;
  app: string;
  run: string;
}

/** Whether a name can be one part of a path. */
export const isSegment = (name: string): boolean => SEGMENT.test(name);

function segment(what: string, name: string): string {
  if (isSegment(name)) return name;
  throw new Error(`The ${what} ${JSON.stringify(name)} must be 1 to 128 letters, digits, _ and -.`);
}

/** The node under which every cluster has its own. */
export const ROOT = '/herdwick';

/** Returns the node under which all of a cluster's others are. */
export const clusterPath = (cluster: string): string => `${ROOT}/${segment('cluster', cluster)}`;

/** Returns the nodes by which a cluster's sidecars elect and relieve each other. */
export function sidecarPaths(
  cluster: string,
): Record<'queue' | 'active' | 'ailing' | 'relief', string> {
  const base = `${clusterPath(cluster)}/${SIDECARS}`;
  return {
    queue: `${base}/queue`,
    active: `${base}/active`,
    ailing: `${base}/ailing`,
    relief: `${base}/relief`,
  };
}

export type RunPaths = Record<
  'app' | 'run' | 'live' | 'open' | 'endpoints' | 'groups' | 'ranks' | RankFolder,
  string
>;
type RankFolder = 'tickets' | 'names' | 'owners' | 'held';

/** Returns the nodes of one run. Workers write nothing until `open` exists. */
export function runPaths(id: RunId): RunPaths {
  const app = `${clusterPath(id.cluster)}/${segment('app', id.app)}`;
  const run = `${app}/${segment('run', id.run)}`;
  return {
    app,
    run,
    live: `${run}/live`,
    open: `${run}/open`,
    endpoints: `${run}/endpoints`,
    groups: `${run}/groups`,
    ranks: `${run}/ranks`,
    tickets: `${run}/ranks/tickets`,
    names: `${run}/ranks/names`,
    owners: `${run}/ranks/owners`,
    held: `${run}/ranks/held`,
  };
}

/** The value of `_sidecars/active`, and of a run's `live`. */
export const ActiveSidecar = z.object({ url: z.string(), epoch: z.int().nonnegative() });
export type ActiveSidecar = z.infer<typeof ActiveSidecar>;

/** The value of a child of `names`: the rank that a process has been given. */
export const NameRecord = z.object({ rank: z.int().nonnegative().lt(MAX_RANKS) });

/** The value of a child of `owners`: the process for which a rank is reserved, alive or not. */
export const Owner = z.object({
  process: z.string().regex(PROCESS_NAME),
  attempt: z.int().positive(),
});
export type Owner = z.infer<typeof Owner>;

/** The value of a child of `held`: the live process that has a rank, and its address. */
export const Registrant = Owner.extend({
  address: z.string().min(1).max(MAX_ADDRESS_CHARS),
  pid: z.int().optional(),
  /** By this token a process recognises a node that its own earlier session left. */
  token: z.string().optional(),
});
export type Registrant = z.infer<typeof Registrant>;

/**
 * Returns how a process's ticket is named. The sequence number that follows is the rank it drew.
 */
export const ticketPrefix = (process: string): string => `${process}@`;

/** Returns the instance in a process's name: `web-0.loader` gives `web-0`. */
export const instanceOf = (process: string): string => process.replace(/\..*/, '');

/** Returns the rank that a child of `owners` or `held` is named for, if its name is a rank. */
export function rankNamed(child: string): number | undefined {
  return /^(0|[1-9]\d*)$/.test(child) && Number(child) < MAX_RANKS ? Number(child) : undefined;
}

/**
 * Parses JSON by a schema. Returns undefined for anything else, as any client may have written it.
 */
export function decode<Value>(schema: z.ZodType<Value>, data = ''): Value | undefined {
  try {
    return schema.safeParse(JSON.parse(data)).data;
  } catch {
    return undefined;
  }
}
