// A container's script tells the sidecar things in empty files beside the logs, which the NM lists.
// Nothing that the program prints can get into them. hooks.sh and data.sh leave them.
import { pause, within } from '../../../base/clock.ts';
import { UNKILLABLE_AFTER_MS } from '../../kit/ending-rules.ts';
import { unreadyPauseMs } from '../../kit/probe-rules.ts';
import { QUICKEST_MS } from './readiness.ts';
import type { NodeWeb, Whereabouts } from './web.ts';

/** The deadline of a read that the heartbeat waits for, and with it the container's replacement. */
export const READ_WITHIN_MS = 1500;

/**
 * The longest wait for a container's last process. The RM's order to kill takes a node's heartbeat
 * to arrive, and the supervisor's witness then needs time to kill what is left.
 */
const ENDED_WITHIN_MS = 3000 + UNKILLABLE_AFTER_MS;

/** The names of those files. */
export type Mark =
  | 'shipped'
  | 'data-checked'
  | 'data-missing'
  | 'began'
  | 'left'
  | 'killed'
  | 'oom-killed'
  | 'stopped'
  | 'ended'
  | 'code-replaced';

/** The marks that one container has left. */
export interface Marks {
  has(mark: Mark): boolean;
}

/** Reads a container's marks, or gives nothing if the NM does not answer in time. */
export function marksOf(
  web: NodeWeb,
  at: Whereabouts,
  signal?: AbortSignal,
): Promise<Marks | undefined> {
  const read = (until: AbortSignal): Promise<Marks | undefined> =>
    web.files(at, until).catch(() => undefined);
  return signal ? read(signal) : within(web.clock, READ_WITHIN_MS, read);
}

/**
 * Whether the marks show that the container's program has begun, and that something of it still
 * runs.
 */
export function hasProcesses(marks?: Marks): boolean {
  return marks !== undefined && marks.has('began') && !marks.has('ended');
}

/**
 * The marks of a container once its last process has gone. YARN reports the end when the supervisor
 * has died, or when the RM has only decided to kill it, and a successor must not start beside the
 * rest. A node that does not answer is not waited for.
 */
export async function marksOnceEmpty(web: NodeWeb, at: Whereabouts): Promise<Marks | undefined> {
  let marks: Marks | undefined;
  await within(web.clock, ENDED_WITHIN_MS, (signal) =>
    untilFound(web, signal, async () => {
      marks = await marksOf(web, at);
      return hasProcesses(marks) ? undefined : true;
    }),
  );
  return marks;
}

/**
 * Whether the instance's data was found to be gone. It gives nothing until the node has looked, or
 * while the NM does not answer.
 */
export async function isDataMissing(web: NodeWeb, at: Whereabouts): Promise<boolean | undefined> {
  if (!(await marksOf(web, at))?.has('data-checked')) return undefined;
  // The listing of a folder is no snapshot, so the earlier mark is sought in a later one.
  return (await marksOf(web, at))?.has('data-missing');
}

/** Asks until `look` finds something, and gives that, or undefined once the signal has come. */
export async function untilFound<T>(
  web: NodeWeb,
  signal: AbortSignal,
  look: () => Promise<T | undefined>,
): Promise<T | undefined> {
  const began = web.clock.elapsed();
  while (!signal.aborted && !web.closed) {
    const found = await look();
    if (found !== undefined && !signal.aborted) return found;
    const pauseMs = Math.max(unreadyPauseMs(web.clock.elapsed() - began), QUICKEST_MS);
    await pause(web.clock, pauseMs, signal);
  }
  return undefined;
}
