import type { Client } from '../client/client.ts';
import type { InstanceView, Status } from '../protocol/api.ts';
import { total } from './render/status.ts';

/** All of an app's instances if there are at most `limit`, and otherwise none. */
export async function fewInstances(
  client: Client,
  status: Status,
  limit: number,
  signal?: AbortSignal,
): Promise<InstanceView[]> {
  if (total(status, (role) => role.desired) > limit) return [];
  const { instances } = await client.instances(status.name, { limit: limit + 1, signal });
  return instances.length > limit ? [] : instances;
}
