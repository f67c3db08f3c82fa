// Ready containers, for a sidecar that publishes them.
import type { ReadyEndpoint } from '../../protocol/registry.ts';
import { type EndpointsCall, type EndpointsReply, MAX_ENDPOINTS } from '../../protocol/rm.ts';
import { asBound } from '../model/bound.ts';
import { containers } from '../model/indexes.ts';
import type { Container } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { addressOf } from '../queries/references/addresses.ts';

/**
 * Returns a page of the ready containers' addresses, among all or among those that the call names.
 */
export function readyEndpoints(state: State, call: EndpointsCall): EndpointsReply {
  const candidates = call.containers
    ? [...new Set(call.containers)].map((id) => state.get('containers', id))
    : state.members(containers.unreleased(), { after: call.after });
  const endpoints: ReadyEndpoint[] = [];
  for (const container of candidates) {
    if (!container?.ready) continue;
    if (endpoints.length === MAX_ENDPOINTS) return { endpoints, next: endpoints.at(-1)?.container };
    endpoints.push(endpointOf(container));
  }
  return { endpoints };
}

function endpointOf(container: Container): ReadyEndpoint {
  const { id, instance, role, host } = asBound(container);
  return { container: id, instance, role, host, ...addressOf(container) };
}
