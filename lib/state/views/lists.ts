// The API's lists of instances, requests, endpoints and containers. Each is lazy and starts after a
// key, so a page costs what it holds.
import type { ContainerView, Endpoint, InstanceView, RequestView } from '../../protocol/api.ts';
import { containers, type Index, instances } from '../model/indexes.ts';
import { asBound, required } from '../model/invariants.ts';
import { nameOf } from '../model/names.ts';
import type { Container, Instance } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { containerOf } from '../queries/links.ts';
import { levelsOf } from '../queries/log-levels.ts';
import { addressOf } from '../queries/references/addresses.ts';
import { requestCommand } from './command-bodies.ts';

/** Which items of a list to give. */
export interface Filter {
  role?: string;
  /** The key of the last item of the page before. */
  after?: string;
}

/** The items of a list, each with the key after which the next page would begin. */
export type Keyed<T> = Generator<[key: string, item: T]>;

/** Lists the instances that are wanted, and those that still hold a container. */
export function* listInstances(state: State, filter: Filter): Keyed<InstanceView> {
  for (const [key, instance] of walk(state, instances.present, filter)) {
    const container = containerOf(state, instance);
    const { role, index, attempt, lastHost = null } = instance;
    const { ready, host, ports, placement, memoryMb, vcores } = placeOf(container);
    yield [
      key,
      {
        ...{ name: nameOf(instance), role, index, state: phaseOf(state, instance, container) },
        ...{ ready, attempt, revision: container?.launch?.revision ?? null },
        ...{ container: container?.id ?? null, host, lastHost, ports, placement, memoryMb, vcores },
        unreadyReason: container?.unreadyReason,
        startedAt: container?.startedAt,
        progress: container?.progress,
        logLevels: levelsOf(state, instance),
      },
    ];
  }
}

/** Lists the open requests for containers. */
export function* listRequests(state: State, filter: Filter): Keyed<RequestView> {
  for (const [key, instance] of walk(state, instances.requested, filter)) {
    const command = requestCommand(state, instance);
    const { type, ports, lastPorts, gpus, image, outline, kubernetes, ...shown } = command;
    const { placement, askedAt, escalateAt } = required(instance.request, key, 'request');
    yield [key, { ...shown, placement, askedAt, escalateAt }];
  }
}

/** Lists the addresses of the instances that are ready. */
export function* listEndpoints(state: State, filter: Filter): Keyed<Endpoint> {
  for (const [key, instance] of walk(state, instances.wanted, filter)) {
    const container = containerOf(state, instance);
    if (container?.ready) yield [key, endpointOf(container)];
  }
}

/** Returns where a ready container can be reached. */
export function endpointOf(container: Container): Endpoint {
  const { instance, role, host } = asBound(container);
  return { instance, role, host, ...addressOf(container) };
}

/** Lists the live containers, and the ended ones that are still kept. */
export function* listContainers(state: State, { role, after }: Filter): Keyed<ContainerView> {
  for (const [id, container] of state.rows('containers', after)) {
    if (role === undefined || container.role === role) yield [id, containerView(container)];
  }
}

/** Returns a container as the API shows it. */
export function containerView(container: Container): ContainerView {
  const { id, instance = null, role = null, attempt = null, state, unreadyReason } = container;
  const { startedAt, endedAt, exitCode, cause, killed, message, logUrl } = container;
  const end = { endedAt, exitCode, cause, killed, message, logUrl };
  const place = placeOf(container);
  return { id, instance, role, attempt, state, ...place, unreadyReason, startedAt, ...end };
}

/** An instance's live container and, before it, those that have lately ended, newest first. */
export function* attemptsOf(state: State, instance: Instance): Generator<Container> {
  if (instance.container) yield state.must('containers', instance.container);
  yield* state.members(containers.attempts(nameOf(instance)), { reverse: true });
}

/**
 * Yields the instances in each role's index, by priority and then number. The key holds both, so
 * paging survives the loss of either.
 */
export function* walk(
  state: State,
  indexFor: (role: string) => Index<'instances'>,
  { role, after }: Filter,
): Keyed<Instance> {
  const [priority = 0, index] = after?.split('.').map(Number) ?? [];
  for (const each of state.roles) {
    if (each.priority < priority || (role !== undefined && each.name !== role)) continue;
    const from = each.priority === priority ? index : undefined;
    for (const instance of state.members(indexFor(each.name), { after: from })) {
      yield [`${each.priority}.${instance.index}`, instance];
    }
  }
}

type Place = Pick<ContainerView, 'ready' | 'host' | 'ports' | 'placement' | 'memoryMb' | 'vcores'>;

function placeOf(container: Partial<Container> = {}): Place {
  const { ready = false, host = null, ports = {}, placement = null } = container;
  const { memoryMb = null, vcores = null } = container;
  return { ready, host, ports, placement, memoryMb, vcores };
}

function phaseOf(state: State, instance: Instance, container?: Container): InstanceView['state'] {
  if (container?.state === 'running' || container?.state === 'releasing') return container.state;
  if (container) return 'starting';
  return instance.done ?? (instance.request ? 'requested' : state.active ? 'waiting' : 'stopped');
}
