// How far through its commands an app's RM is known to have been. A request that has been taken may
// wait for room for days: polls then need not look at the app, and `why` may point to the RM.
import type { EventsCall } from '../../protocol/rm.ts';
import { coveredBy, parseCursor } from '../model/cursor.ts';
import type { Draft } from '../model/draft.ts';
import type { State } from '../model/state.ts';
import type { Step } from '../model/step.ts';
import { hasOpenCommands, usableCursor } from '../views/commands.ts';

/** What a poll says of one app. */
export interface Claim {
  cursor?: string;
  epoch?: number;
}

/** The version up to which the claim shows all commands to be taken, if that is news. */
export function newlyTaken(state: State, { cursor, epoch }: Claim): number | undefined {
  if (!state.exists || (epoch ?? Infinity) < (state.app.epoch ?? 0)) return undefined;
  const covered = coveredBy(usableCursor(state, cursor));
  return covered > (state.app.takenIn ?? 0) ? covered : undefined;
}

/** Returns the step that records how far a poll shows the RM to have got. */
export function noteTaken(claim: Claim): Step<void> {
  return (draft) => {
    const takenIn = newlyTaken(draft, claim);
    if (takenIn !== undefined && takenIn < draft.version) {
      const { noticeIn = 0 } = draft.app;
      draft.patchApp({ takenIn, noticeIn: noticeIn > takenIn ? noticeIn : undefined });
    }
    return { result: undefined };
  };
}

/** Takes the app off the polls once its notices have arrived, at the cost of a commit only then. */
export function acknowledge(draft: Draft, after: EventsCall['after']): void {
  const { noticeIn } = draft.app;
  const covered = coveredBy(parseCursor(after));
  if (noticeIn === undefined || covered < noticeIn || covered >= draft.version) return;
  if (draft.changed || !hasOpenCommands(draft)) draft.patchApp({ noticeIn: undefined });
}
