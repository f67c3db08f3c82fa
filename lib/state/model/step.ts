// What an input to an app looks like. `steps/decide.ts` runs one.
import { Draft } from './draft.ts';

/**
 * One input to an app. It may be decided many times, on different states, before one decision is
 * committed, so it keeps nothing between calls. It refuses by throwing a `Problem`. If it is too
 * big for one commit, it returns the rest as another step.
 */
export type Step<T> = (draft: Draft) => Outcome<T>;

/** What a step gives: its result, or the rest of its work for the next commit. */
export type Outcome<T> = { result: T } | { rest: Step<T> };

/** The step with no input but the time. The review that follows every step does whatever is due. */
export const tick: Step<void> = () => ({ result: undefined });

/** Waits for a commit whose history is still empty, as no version may tell of two runs. */
export function withOwnVersion<T>(step: Step<T>): Step<T> {
  return (draft) => {
    const outcome = draft.reasons.length > 0 ? { rest: step } : step(draft);
    return 'rest' in outcome ? { rest: withOwnVersion(outcome.rest) } : outcome;
  };
}
