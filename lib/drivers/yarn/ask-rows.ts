// One request as rows of the RM's ask table. Each has a key of its own, with a count of 1, so no
// count can ever cross a grant.
import type { CommandOf } from '../../protocol/rm.ts';
import type { Ask, NodeReport, Resource } from './hadoop/records.ts';

/** Where a container is asked for. With no nodes, anywhere. */
export interface Target {
  nodes: NodeReport[];
  strict: boolean;
  label?: string;
}

/** What the RM said of its scheduler when the master registered. */
export interface Limits {
  maximum: Resource;
  countsVcores: boolean;
}

type Key = Pick<Ask, 'priority' | 'askId'>;

const SHARE_STEPS = 1_000_000;
const TIER = 4 * SHARE_STEPS;

/** Returns a request's size in YARN's whole units. */
export function resourceOf({ memoryMb, vcores, gpus }: CommandOf<'request'>): Resource {
  return { memoryMb: Math.ceil(memoryMb), vcores: Math.ceil(vcores), gpus: gpus || undefined };
}

/**
 * Returns an ask's priority, of which the lowest is served first. An ask that fits nowhere blocks
 * every later one, so whatever is easier to meet goes first: smaller before larger, and GPUs and
 * partitions last. Among equals a strict ask leads, lest an open one take the room on its host.
 */
export function priorityOf(size: Resource, { strict, label }: Target, limits: Limits): number {
  const { maximum, countsVcores } = limits;
  const cores = countsVcores ? size.vcores / maximum.vcores : 0;
  const share = Math.min(1, Math.max(size.memoryMb / maximum.memoryMb, cores));
  const tier = 2 * Math.min(size.gpus ?? 0, 200) + (label ? 1 : 0);
  return tier * TIER + 2 * Math.ceil(share * SHARE_STEPS) + (strict ? 0 : 1);
}

/** Returns an ask's rows: one for each node, one for each of their racks, and one for anywhere. */
export function rowsOf(
  key: Key,
  resource: Resource,
  { nodes, strict, label }: Target,
  nameOf: (node: NodeReport) => string,
): Ask[] {
  const row = (resourceName: string, relax: boolean): Ask => ({
    ...key,
    resourceName,
    resource,
    count: 1,
    relax,
  });
  return [
    ...[...new Set(nodes.map(nameOf))].map((name) => row(name, true)),
    ...[...new Set(nodes.map(({ rack }) => rack))].map((rack) => row(rack, !strict)),
    { ...row('*', !strict), label },
  ];
}

/** Returns the row that withdraws an ask. It has a size and partition that no queue can refuse. */
export function withdrawalOf(key: Key): Ask {
  const resource = { memoryMb: 1, vcores: 1 };
  return { ...key, resourceName: '*', resource, count: 0, relax: true, label: '' };
}
