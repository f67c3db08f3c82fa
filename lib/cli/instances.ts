// Reads a run's instances for display, when there are few enough to show.
import type { CallOptions, Controller, InstanceView, Status } from '../client/index.ts';
import { isProblem } from '../protocol/problem.ts';
import { total } from './render/status.ts';

/** Returns all of a run's instances if there are at most `limit`, and otherwise none. */
export async function fewInstances(
  controller: Controller,
  status: Status,
  limit: number,
  options?: CallOptions,
): Promise<InstanceView[]> {
  if (total(status, (role) => role.desired) > limit) return [];
  try {
    const instances = await controller.instances({ ...options, limit: limit + 1 });
    return instances.length > limit ? [] : instances;
  } catch (error) {
    if (isProblem(error, 'wrong-run')) return [];
    throw error;
  }
}
