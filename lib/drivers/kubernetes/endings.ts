// How a pod ended, and whose doing that was.
import type { EventOf } from '../../protocol/rm.ts';
import { lastWords } from '../kit/ending-rules.ts';
import { conditionOf, type ContainerStatus, type Pod, type Termination } from './api/objects.ts';
import { FILES_CONTAINER } from './names.ts';
import { foundPortTaken, leftProcesses, programsWords, wasStopped } from './supervision.ts';

/** What a pod's status can say of a `completed` event. */
export type PodEnding = Pick<
  EventOf<'completed'>,
  'cause' | 'exitCode' | 'message' | 'at' | 'leftProcesses'
>;

/** The runtime could not run the command. */
const NEVER_RAN = ['StartError', 'ContainerCannotRun'];
/** The kubelet has lost track of the container, as after a reboot. */
const VANISHED = ['Unknown', 'ContainerStatusUnknown'];
/** A kubelet's refusals of a pod that came before the scheduler knew better. */
const NO_ROOM = /^(OutOf.*|Evicted|NodeShutdown)$/;
const NOT_FOUND = /executable file not found|no such file or directory/;
const NO_SHELL = /exec: \\?"\/bin\/sh\\?"/;
const SHELL_HINT =
  'Its image has no /bin/sh. Without one, the command must be a list, and the role can have no stop.signal.';
/** As a shell would give. */
const NOT_FOUND_CODE = 127;

/** The exit code of a process that got SIGKILL. */
const KILLED_CODE = 137;
/** Kubernetes's times are whole seconds, and a node's clock may be a little behind. */
const CLOCK_SLACK_MS = 2000;

/** The ending of a pod that somebody deleted, with no reason given. */
export const DELETED: PodEnding = { cause: 'preempted', message: 'Its pod was deleted.' };

const STOPPED =
  'It exited 0 on a signal to stop, which a kubelet sends to a pod that uses more disk than its limit.';

/** Returns when a container's command began to run, if it ever did. */
export function startOf(container: ContainerStatus | undefined): number | undefined {
  const { running, terminated } = container?.state ?? {};
  if (NEVER_RAN.includes(terminated?.reason ?? '')) return undefined;
  return timeOf((running ?? terminated)?.startedAt);
}

/** Why a pod is being taken away. */
export type Removal = { graceEndsAt: number; byTaint: boolean; ending: PodEnding };

/** Returns why and by when a pod is being deleted, if it is. */
export function removalOf(pod: Pod): Removal | undefined {
  const { deletionTimestamp } = pod.metadata;
  if (!deletionTimestamp) return undefined;
  const byTaint = conditionOf(pod, 'DisruptionTarget')?.reason === 'DeletionByTaintManager';
  const graceEndsAt = Date.parse(deletionTimestamp);
  return { graceEndsAt, byTaint, ending: disruptionOf(pod) ?? DELETED };
}

/**
 * Whether a pod's command was killed at the end of its grace, if that is known. A kubelet gives no
 * reason for that kill, so it is told from any other SIGKILL by its time.
 */
export function wasKilled(
  { exitCode, at = Infinity }: PodEnding,
  removal: Removal | undefined,
): boolean | undefined {
  if (typeof exitCode !== 'number') return undefined;
  if (exitCode !== KILLED_CODE || !removal) return false;
  return at >= removal.graceEndsAt - CLOCK_SLACK_MS;
}

/** Whether none of the pod's containers runs, or will. */
export function isFinal({ status }: Pod): boolean {
  return ['Failed', 'Succeeded'].includes(status?.phase ?? '');
}

/** Returns how a pod ended, or nothing while it has not. */
export function endingOf(pod: Pod, main: ContainerStatus | undefined): PodEnding | undefined {
  const { reason, message, initContainerStatuses = [] } = pod.status ?? {};
  const end = main?.state?.terminated;
  if (!isOver(pod, end)) return undefined;
  const known = end && !VANISHED.includes(end.reason ?? '') ? end : undefined;
  const facts = { exitCode: known?.exitCode, at: timeOf(known?.finishedAt) };

  // Read before the exit code, which is only how the program took the signal.
  const taken = takenFrom(pod, known);
  if (taken) return { ...facts, ...taken };
  if (reason && message) {
    const words = `${reason}: ${message}`;
    // Without a disruption, an eviction is for the pod's own excess, such as of disk space.
    if (startOf(main) !== undefined) {
      return { ...facts, exitCode: facts.exitCode || undefined, message: words };
    }
    const turnedAway = NO_ROOM.test(reason) && !initContainerStatuses.some(startOf);
    return { cause: turnedAway ? 'preempted' : 'start-failed', message: words };
  }
  if (known && wasStopped(known)) return { at: facts.at, message: STOPPED };
  if (known) return { ...facts, ...ownEnding(known) };
  for (const { name, state } of initContainerStatuses) {
    const { terminated } = state ?? {};
    if (!terminated?.exitCode || VANISHED.includes(terminated.reason ?? '')) continue;
    return { cause: 'start-failed', message: initFailure(name, terminated) };
  }
  return { cause: 'host-lost', message: 'Its node no longer has the container.' };
}

/**
 * Whether the pod's ending can be judged. That waits for the final phase if one is coming, as only then
 * does a kubelet tell of its own eviction. None comes while a user's other container runs on.
 */
function isOver(pod: Pod, end: Termination | undefined): boolean {
  if (isFinal(pod)) return true;
  const { metadata, status: { containerStatuses = [] } = {} } = pod;
  const othersRun = containerStatuses.some(({ state }) => !state?.terminated);
  return end !== undefined && (othersRun || metadata.deletionTimestamp !== undefined);
}

/**
 * Returns the ending of a pod that Kubernetes or a person took away. The condition
 * `DisruptionTarget` alone is no proof, as it is withdrawn if the deletion never comes.
 */
function takenFrom(pod: Pod, end: Termination | undefined): PodEnding | undefined {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
  const { reason = '' } = conditionOf(pod, 'DisruptionTarget') ?? {};
  if (['TerminationByKubelet', 'DeletionByPodGC'].includes(reason)) return disruptionOf(pod);
  if (!deletionTimestamp) return undefined;
  const deletedAt = Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
  const endedFirst = (timeOf(end?.finishedAt) ?? Infinity) < deletedAt;
  return end && endedFirst && !wasStopped(end) ? undefined : (disruptionOf(pod) ?? DELETED);
}

function disruptionOf(pod: Pod): PodEnding | undefined {
  const { status, reason, message = '' } = conditionOf(pod, 'DisruptionTarget') ?? {};
  if (status !== 'True') return undefined;
  const cause = reason === 'DeletionByPodGC' ? 'host-lost' : 'preempted';
  return { cause, message: `${reason}: ${message}` };
}

function ownEnding(end: Termination): PodEnding {
  const { reason = '', exitCode } = end;
  const message = exitCode === 0 ? undefined : wordsOf(end);
  if (reason === 'OOMKilled' && exitCode !== 0) return { cause: 'out-of-memory', message };
  if (foundPortTaken(end)) return { cause: 'port-taken', message };
  if (!NEVER_RAN.includes(reason))
    return { message, ...(leftProcesses(end) && { leftProcesses: true }) };
  const missing = NOT_FOUND.test(message ?? '');
  const hinted = missing && NO_SHELL.test(message ?? '') ? `${message}\n${SHELL_HINT}` : message;
  return { cause: 'start-failed', message: hinted, exitCode: missing ? NOT_FOUND_CODE : exitCode };
}

function initFailure(name: string, end: Termination): string {
  const { exitCode, reason = '' } = end;
  const words = wordsOf(end) ?? reason;
  if (name !== FILES_CONTAINER)
    return `Its init container ${name} ended with code ${exitCode}: ${words}`;
  if (NEVER_RAN.includes(reason) && NOT_FOUND.test(words)) {
    return `Could not ship its files: its image lacks the shell for that. Give the init container ${name} an image with bash.`;
  }
  return words.startsWith('Could not ship') ? words : `Could not ship its files: ${words}`;
}

function wordsOf(end: Termination): string | undefined {
  return lastWords(Buffer.from(programsWords(end)));
}

/** Parses a time. What never happened has the time 0, or none, and gives nothing. */
function timeOf(text: string | null | undefined): number | undefined {
  const time = Date.parse(text ?? '');
  return time > 0 ? time : undefined;
}
