// The review follows every step, and makes the passes of `passes.ts` in their order.
import { resetInstances } from '../actions/run.ts';
import type { Draft } from '../model/draft.ts';
import { forgiveOutage } from './outages.ts';
import { applies } from './pass.ts';
import { PASSES } from './passes.ts';

/**
 * Moves the app towards its spec. It looks only at the state and the time, never at what has just
 * happened, so whatever does not fit this commit is found again by the next review.
 */
export function review(draft: Draft): void {
  // It also does what was due anyway, so none of it is put down to the caller.
  draft.actFor(undefined, () => {
    // No pass may see an instance that still carries the last run's attempts.
    if (!draft.exists || !resetInstances(draft)) return;
    // Time limits are renewed before any pass can act on one.
    forgiveOutage(draft);
    // A pass may end the run, so whether the next applies is asked only when its turn comes.
    for (const pass of PASSES) if (applies(pass, draft)) pass.run(draft);
  });
}
