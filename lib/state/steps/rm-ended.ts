// The RM's report that it has ended the run, whether or not it was asked to.
import { type EventOf, FinalState } from '../../protocol/rm.ts';
import { endRun, overruleStop } from '../actions/run.ts';
import type { Draft } from '../model/draft.ts';
import { clip } from '../queries/endings/story.ts';

/** Ends the run as the RM says that it ended. No command is sent after this. */
export function onRmEnded(draft: Draft, { state, message }: EventOf<'rm-ended'>): void {
  const outcome = FinalState.catch('failed').parse(state.toLowerCase());
  const words = clip(message);
  const diagnostics = `The RM ended the app (${state})${words ? `: ${words}` : '.'}`;
  if (outcome === 'killed' || outcome === 'failed') overruleStop(draft, outcome, diagnostics);
  endRun(draft, outcome, diagnostics);
  draft.clear('checkpoint', 'holdUps');
  draft.patchApp({ rmEnded: true, finishIn: undefined, noticeIn: undefined });
}
