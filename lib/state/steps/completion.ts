// The RM's reports that a container has ended. Each may be early, late or a repeat.
import type { EventOf } from '../../protocol/rm.ts';
import { endContainer, endingFields } from '../actions/endings.ts';
import { releaseEnded } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import type { Ending } from '../queries/endings/kinds.ts';
import { clip } from '../queries/endings/story.ts';

/**
 * Handles the report that a container has ended. `unknown` is whether we had no record of the
 * container when the call came.
 */
export function onCompleted(draft: Draft, event: EventOf<'completed'>, unknown: boolean): void {
  const { container: id, message, logUrl, at, killed, leftProcesses } = event;
  const exitCode = event.exitCode ?? undefined;
  const cause = event.cause ?? 'exited';
  const ending: Ending = { cause, exitCode, message, logUrl, at, killed, leftProcesses };
  const container = draft.get('containers', id);

  if (!container) {
    // Remembered, so that an allocation that is still on its way does not bring it to life.
    const fields = endingFields(draft, ending);
    draft.put('containers', id, { ...fields, id, state: 'ended', recordedIn: draft.version });
    draft.patchApp({ unknownCompleted: draft.app.unknownCompleted + 1 });
    draft.note('unknown', `The RM reported the end of ${id}, which was not known.`);
  } else if (container.endedIn === undefined) {
    // A launch that this very call opened has not reached the RM, so the program never ran.
    const launch = unknown && !container.started ? undefined : container.launch;
    endContainer(draft, { ...container, launch }, ending);
  } else if (container.release) {
    // Its ending has been counted already. This only answers the release.
    draft.patch('containers', id, {
      state: 'ended',
      release: undefined,
      exitCode: container.exitCode ?? exitCode,
      message: container.message ?? clip(message),
    });
  }
}

/**
 * Handles the report that a container could not start. Returns the reason, if the report makes no
 * sense.
 */
export function onStartFailed(draft: Draft, event: EventOf<'start-failed'>): string | undefined {
  const container = draft.must('containers', event.container);
  if (container.endedIn !== undefined) return undefined;
  if (container.started) return `${container.id} has started already.`;
  endContainer(draft, container, { cause: 'start-failed', message: event.message, at: event.at });
  // No program runs in it, so its instance need not wait. But the RM still holds its room.
  releaseEnded(draft, container.id);
  return undefined;
}
