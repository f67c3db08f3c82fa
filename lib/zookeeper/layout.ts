// Where things are in ZooKeeper, and what they hold. docs/reference/znodes.md is the contract.
import { z } from 'zod';
import { MAX_ADDRESS_CHARS, MAX_RANKS } from '../protocol/registry.ts';

/** No app can have this name, as an app's starts with a letter. */
export const SIDECARS = '_sidecars';

/** Keeps `/`, `..` and the `@` that parts a node's name out of a path. */
const SEGMENT = /^[\w-]{1,128}$/;

/** An instance, and after a dot the name of one of its processes. */
export const PROCESS_NAME = /^[\w-]{1,128}(\.[\w-]{1,64})?$/;

export interface RunId {
  cluster: string;
  app: string;
  run: string;
}

export const isSegment = (name: string): boolean => SEGMENT.test(name);

function segment(what: string, name: string): string {
  if (isSegment(name)) return name;
  throw new Error(`The ${what} ${JSON.stringify(name)} must be 1 to 128 letters, digits, _ and -.`);
}

export const ROOT = '/herdwick';

export const clusterPath = (cluster: string): string => `${ROOT}/${segment('cluster', cluster)}`;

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

export const NameRecord = z.object({ rank: z.int().nonnegative().lt(MAX_RANKS) });

export const Owner = z.object({
  process: z.string().regex(PROCESS_NAME),
  attempt: z.int().positive(),
});
export type Owner = z.infer<typeof Owner>;

export const Registrant = Owner.extend({
  address: z.string().min(1).max(MAX_ADDRESS_CHARS),
  pid: z.int().optional(),
  /** By this a process knows a node that its own earlier session left. */
  token: z.string().optional(),
});
export type Registrant = z.infer<typeof Registrant>;

export const ticketPrefix = (process: string): string => `${process}@`;

export const instanceOf = (process: string): string => process.replace(/\..*/, '');

/** The rank that a child of `owners` or `held` is named for. */
export function rankNamed(child: string): number | undefined {
  return /^(0|[1-9]\d*)$/.test(child) && Number(child) < MAX_RANKS ? Number(child) : undefined;
}

/** Nothing if the node is missing or holds anything else: any client may have written it. */
export function decode<Value>(schema: z.ZodType<Value>, data = ''): Value | undefined {
  try {
    return schema.safeParse(JSON.parse(data)).data;
  } catch {
    return undefined;
  }
}
