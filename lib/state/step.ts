import { Problem } from '../protocol/problem.ts';
import { followClock } from './clock-steps.ts';
import { Draft } from './draft.ts';
import { review } from './review.ts';
import type { Policy } from './slow/policy.ts';
import type { State } from './state.ts';

/**
 * One input to an app. It may be decided many times, on different states, before one decision is
 * committed, so it keeps nothing between calls. It refuses by throwing a `Problem`. If it is too
 * big for one commit, it returns the rest as another step.
 */
export type Step<T> = (draft: Draft) => Outcome<T>;

export type Outcome<T> = { result: T } | { rest: Step<T> };

/** No input but the time. The review that follows every step does whatever is due. */
export const tick: Step<void> = () => ({ result: undefined });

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

export function requireApp(state: State, name: string): void {
  if (!state.exists) throw new Problem('not-found', `There is no app named "${name}".`);
}

export function requireRun({ app }: State, run: string): void {
  if (run === app.run) return;
  throw new Problem('wrong-run', `The run of ${app.name} is ${app.run}, not ${run}.`);
}

/** Waits for a commit whose history is still empty, as no version may tell of two runs. */
export function withOwnVersion<T>(step: Step<T>): Step<T> {
  return (draft) => {
    const outcome = draft.reasons.length > 0 ? { rest: step } : step(draft);
    return 'rest' in outcome ? { rest: withOwnVersion(outcome.rest) } : outcome;
  };
}
