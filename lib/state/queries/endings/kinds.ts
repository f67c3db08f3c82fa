// Sorts a container's ending into a kind, which says what it counts against.
import type { RoleSpec } from '../../../spec/spec.ts';
import { asBound } from '../../model/invariants.ts';
import type { Container, Tally } from '../../model/records.ts';
import type { StateAt } from '../../model/state.ts';
import { gangWith } from '../gang/members.ts';
import { instanceOf } from '../links.ts';

/** The exit codes of a process that SIGKILL or SIGTERM ended. */
const [SIGKILLED, SIGTERMED] = [137, 143];

/** What is known of how a container ended. */
export interface Ending {
  cause: NonNullable<Container['cause']>;
  exitCode?: number;
  message?: string;
  logUrl?: string;
  /** By the RM's clock, like the start that it is compared with. */
  at?: number;
  /** Nobody has seen it end: its host has been unusable for too long. */
  lost?: boolean;
  killed?: boolean;
  leftProcesses?: boolean;
}

/** What a kind of ending counts as and against, and how history words it. */
export interface Meaning {
  counter?: keyof Tally;
  againstRole?: true;
  againstHost?: true;
  /** The program had no part in it, so waiting would not help it. */
  blameless?: true;
  words: string;
}

/** The RM's cause of an ending, refined by what the container was doing. */
export type EndingKind = Ending['cause'] | 'success' | 'unlaunched' | 'with-gang';

/** The meaning of each kind of ending. */
export const MEANINGS: Record<EndingKind, Meaning> = {
  success: { counter: 'completed', words: 'exited 0' },
  exited: { counter: 'failed', againstRole: true, againstHost: true, words: 'exited' },
  'start-failed': {
    counter: 'failed',
    againstRole: true,
    againstHost: true,
    words: 'failed to start',
  },
  'out-of-memory': { counter: 'failed', againstRole: true, words: 'ran out of memory' },
  'disk-failed': { counter: 'failed', againstHost: true, words: 'lost its disk' },
  preempted: { counter: 'preempted', blameless: true, words: 'was preempted' },
  'host-lost': { counter: 'lost', blameless: true, words: 'was lost' },
  'port-taken': { words: 'found a port taken' },
  released: { counter: 'completed', blameless: true, words: 'was released' },
  'with-gang': { counter: 'completed', blameless: true, words: 'followed its gang down' },
  // The user's program never ran, so its exit code can be neither a success nor a failure.
  unlaunched: { words: 'ended before its launch' },
};

/**
 * Returns whether a released container had to be killed. An RM that does not say is judged by the
 * exit code and the time. With no grace, a kill is the order.
 */
export function outlastedGrace(
  { now }: StateAt,
  { release }: Container,
  { killed, exitCode }: Ending,
): boolean {
  if (!release?.graceMs) return false;
  return killed ?? (exitCode === SIGKILLED && now >= (release.signalAt ?? now) + release.graceMs);
}

/**
 * Returns whether a signal ended a program that was serving, which says nothing against its host.
 */
export function wasSignalled({ ready }: Container, { exitCode }: Ending): boolean {
  return !!ready && (exitCode === SIGKILLED || exitCode === SIGTERMED);
}

/** Returns the kind of a live container's ending. */
export function kindOf(
  state: StateAt,
  container: Container,
  { cause, exitCode, lost }: Ending,
): EndingKind {
  if (lost) return 'host-lost';
  const surplus = container.instance === undefined;
  if (container.release || surplus || !instanceOf(state, container).wanted) return 'released';
  if (cause === 'exited' && !container.launch) return 'unlaunched';
  if (cause === 'exited' && exitCode === 0) return 'success';
  const stopping = gangWith(state, asBound(container).role)?.phase === 'stopping';
  return stopping && MEANINGS[cause].againstRole ? 'with-gang' : cause;
}

/**
 * Returns whether a container ended before its start, or within its role's `failures.shortLife`.
 */
export function isShortLived(live: Container, ended: Container, spec?: RoleSpec): boolean {
  if (!live.started) return true;
  if (live.startedAt === undefined) return false;
  return (ended.endedAt ?? 0) - live.startedAt < (spec?.failures.shortLife ?? 0);
}
