// The worker's side of a run's ready endpoints: reading them, and following their changes.
import { setTimeout as sleep } from 'node:timers/promises';
import { ReadyEndpoint } from '../../protocol/registry.ts';
import { inBatches } from '../batches.ts';
import { decode } from '../layout.ts';
import { ignoring } from '../session.ts';
import type { EndpointChange } from './outcomes.ts';
import type { RunAccess } from './run-access.ts';
import { RELIST_MS, until } from './until.ts';

const byInstance = new Intl.Collator('en', { numeric: true }).compare;

const roleOf = (child: string): string => child.replace(/-\d+@.*/, '');

/**
 * Yields the endpoints now, and then each difference. A slow reader gets several changes as one.
 */
export async function* endpointChanges(
  { session, paths }: RunAccess,
  { role, signal }: { role?: string; signal?: AbortSignal },
): AsyncGenerator<EndpointChange, never> {
  let told: Map<string, ReadyEndpoint> | undefined;

  const read = async (child: string): Promise<ReadyEndpoint | undefined> => {
    const node = await session.get(`${paths.endpoints}/${child}`).catch(ignoring('NO_AUTH'));
    return decode(ReadyEndpoint, node?.data);
  };

  const look = async (): Promise<Map<string, ReadyEndpoint> | undefined> => {
    const { watching } = session;
    if (told) await sleep(RELIST_MS);
    // A wiped tree that is still being filled says nothing about what is ready.
    if (!(await watching.exists(paths.open))) return undefined;
    const children =
      (await watching.exists(paths.endpoints)) && (await watching.children(paths.endpoints));
    if (!children) return undefined;

    const found = new Map<string, ReadyEndpoint>();
    const wanted = children.filter((child) => role === undefined || roleOf(child) === role);
    await inBatches(wanted, async (child) => {
      const endpoint = told?.get(child) ?? (await read(child));
      if (endpoint) found.set(child, endpoint);
    });
    const same = found.size === told?.size && without(found, told).length === 0;
    return same ? undefined : found;
  };

  for (;;) {
    const before = told ?? new Map();
    told = await until(session, { paths: [paths.open, paths.endpoints], signal }, look);
    const [added, removed] = [without(told, before), without(before, told)];
    yield { endpoints: without(told, new Map()), added, removed };
  }
}

/** Returns the endpoints in `all` whose nodes are not among `these`, sorted by instance. */
function without(all: Map<string, ReadyEndpoint>, these: Map<string, unknown>): ReadyEndpoint[] {
  return [...all]
    .flatMap(([child, endpoint]) => (these.has(child) ? [] : endpoint))
    .sort((a, b) => byInstance(a.instance, b.instance));
}
