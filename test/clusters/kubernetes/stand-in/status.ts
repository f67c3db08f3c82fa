// A pod's phase, conditions and container statuses, as a kubelet derives them.
import type { Container } from './container.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False';
  /** In a patch, null clears what was there. */
  reason: string | null;
  message: string | null;
}

export interface Standing {
  inits: Container[];
  containers: Container[];
  /** It has its address. */
  sandboxed: boolean;
  /** Nothing runs, and nothing more will. Only then may the phase be a final one. */
  over: boolean;
  evicted: boolean;
}

const succeeded = ({ state }: Container): boolean => state.terminated?.exitCode === 0;
const names = (list: Container[]): string => `[${list.map(({ spec }) => spec.name).join(' ')}]`;

export function phaseOf({ inits, containers, over, evicted }: Standing): string {
  if (over) return !evicted && [...inits, ...containers].every(succeeded) ? 'Succeeded' : 'Failed';
  // The phase lags behind the containers, so a pod that could not start is never Running.
  const started = ({ state }: Container): boolean =>
    !state.waiting && state.terminated?.reason !== 'StartError';
  return containers.every(started) ? 'Running' : 'Pending';
}

export function conditionsOf(standing: Standing): Condition[] {
  const { inits, containers, sandboxed, over } = standing;
  const phase = phaseOf(standing);
  const condition = (type: string, met: boolean, reason?: string, message?: string): Condition => ({
    type,
    status: met ? 'True' : 'False',
    reason: reason ?? null,
    message: message ?? null,
  });

  const incomplete = inits.filter((init) => !succeeded(init));
  const initialized =
    incomplete.length === 0
      ? condition('Initialized', true, phase === 'Succeeded' ? 'PodCompleted' : undefined)
      : condition(
          'Initialized',
          false,
          'ContainersNotInitialized',
          `containers with incomplete status: ${names(incomplete)}`,
        );

  const unready = containers.filter(({ ready }) => !ready);
  const readiness = (type: string): Condition => {
    if (over) return condition(type, false, phase === 'Failed' ? 'PodFailed' : 'PodCompleted');
    if (unready.length === 0) return condition(type, true);
    const message = `containers with unready status: ${names(unready)}`;
    return condition(type, false, 'ContainersNotReady', message);
  };
  return [
    condition('PodReadyToStartContainers', sandboxed && !over),
    initialized,
    readiness('Ready'),
    readiness('ContainersReady'),
    condition('PodScheduled', true),
  ];
}

export function containerStatusesOf({ inits, containers }: Standing): object {
  const status = ({ spec, state, id }: Container, ready: boolean): object => ({
    name: spec.name,
    image: spec.image,
    imageID: id ? spec.image : '',
    containerID: id,
    state,
    ready,
    started: Boolean(state.running),
    restartCount: 0,
  });
  return {
    initContainerStatuses: inits.map((init) => status(init, succeeded(init))),
    containerStatuses: containers.map((container) => status(container, container.ready)),
  };
}
