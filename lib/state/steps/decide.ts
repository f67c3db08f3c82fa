// Runs a step and the review that follows it. Every input to an app comes through here.
import { Draft } from '../model/draft.ts';
import type { Policy } from '../model/slow/policy.ts';
import type { State } from '../model/state.ts';
import type { Outcome, Step } from '../model/step.ts';
import { followClock } from '../review/clock-steps.ts';
import { review } from '../review/review.ts';

/** Adds a step, and all that follows from it, to the draft; or throws and adds nothing. */
export function decide<T>(draft: Draft, step: Step<T>): Outcome<T> {
  return draft.atomically(() => {
    followClock(draft);
    const outcome = step(draft);
    review(draft);
    return outcome;
  });
}

/** What a step would give if it were committed now, for a dry run. */
export function rehearse<T>(
  state: State,
  step: Step<T>,
  now: number,
  policies?: readonly Policy[],
): { result: T; state: State } {
  const draft = new Draft(state, now, policies);
  const outcome = decide(draft, step);
  if ('rest' in outcome) return rehearse(draft.build(), outcome.rest, now, policies);
  return { result: outcome.result, state: draft.changed ? draft.build() : state };
}
