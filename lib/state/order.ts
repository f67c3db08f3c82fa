import type { Receipt } from '../protocol/api.ts';
import { Problem } from '../protocol/problem.ts';
import type { Draft } from './draft.ts';
import { review } from './review.ts';
import { requireApp, type Step } from './step.ts';

export interface Idempotency {
  key: string;
  /** Of the route and the body. */
  fingerprint: string;
}

/**
 * A user's order to an existing app. Its key is committed together with its effect, so a repeat
 * after a lost reply finds either both or neither.
 */
export function order(app: string, act: (draft: Draft) => void, once?: Idempotency): Step<Receipt> {
  return (draft) => {
    requireApp(draft, app);
    const earlier = once && draft.get('keys', once.key);
    if (earlier && earlier.fingerprint !== once.fingerprint) {
      throw new Problem('key-reused', 'That Idempotency-Key was used for a different request.');
    }
    if (earlier) return { result: earlier.receipt };
    // Until then the instances still show the last run.
    if (draft.app.resetAfter !== undefined) return { rest: order(app, act, once) };

    act(draft);
    review(draft);
    const { name, run, state } = draft.app;
    const roles = Object.fromEntries(draft.roles.map(({ name, desired }) => [name, { desired }]));
    const version = draft.changed || once ? draft.version : draft.version - 1;
    const receipt = { name, run, version, state, roles };
    if (once) draft.put('keys', once.key, { fingerprint: once.fingerprint, receipt });
    return { result: receipt };
  };
}
