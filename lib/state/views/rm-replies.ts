// What an RM is told of a run besides its commands: with each reply, when it takes the run up, and
// when it publishes endpoints.
import type { ReadyEndpoint } from '../../protocol/registry.ts';
import {
  type EndpointsCall,
  type EndpointsReply,
  type EventsReply,
  MAX_ENDPOINTS,
  type ResumeReply,
} from '../../protocol/rm.ts';
import { isJob, type RoleSpec } from '../../spec/spec.ts';
import { containers, instances, strikes } from '../model/indexes.ts';
import { PAGE_CHARS } from '../model/limits.ts';
import type { State } from '../model/state.ts';
import { endpointOf } from './lists.ts';
import { progressOf } from './status.ts';

/**
 * Returns the run's progress, whether it needs reports of all hosts, and how often it wants
 * workers' progress.
 */
export function outlookOf(state: State): Pick<EventsReply, 'progress' | 'allHosts' | 'progressMs'> {
  const roles = Object.values(state.spec.roles);
  // An instance that is to leave a host asks for the others by name.
  const leaving = state.count(instances.leaving()) + state.count(strikes.exceeded()) > 0;
  const namesHosts = ({ placement, slow }: RoleSpec): boolean =>
    placement.spread || placement.label !== undefined || slow.mode === 'act';
  const progressMs = Math.min(...roles.map(({ slow }) => slow.window));
  return { progress: progressOf(state), allHosts: leaving || roles.some(namesHosts), progressMs };
}

/** What an RM that takes a run up is told of it, besides the checkpoint. */
export function resumptionOf(state: State): Omit<ResumeReply, 'checkpoint' | 'next'> {
  return {
    queue: state.spec.queue,
    hasService: !Object.values(state.spec.roles).every(isJob),
    hasContainers: state.count(containers.live()) > 0,
  };
}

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
    endpoints.push({ container: container.id, ...endpointOf(container) });
  }
  return { endpoints };
}

/** Returns the page of the checkpoint that follows the key `after`. */
export function checkpointAfter(state: State, after?: string): Omit<ResumeReply, 'queue'> {
  const checkpoint: ResumeReply['checkpoint'] = [];
  let chars = 0;
  for (const [key, value] of state.rows('checkpoint', after)) {
    if (chars > PAGE_CHARS) return { checkpoint, next: checkpoint.at(-1)?.key };
    const entry = { key, value };
    checkpoint.push(entry);
    chars += JSON.stringify(entry).length;
  }
  return { checkpoint };
}
