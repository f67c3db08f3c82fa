// Group commit: the steps that wait for one app are decided together, as one commit.
import { Problem } from '../../protocol/problem.ts';
import {
  decide,
  Draft,
  nameMarkers,
  type Outcome,
  type Policy,
  type State,
  type Step,
  type TimeFacts,
} from '../../state/index.ts';
import { ITEM_DATA_BYTES } from '../limits.ts';
import { packCommit } from './commits.ts';

/** A step that waits for its turn. */
export interface Entry {
  step: Step<unknown>;
  /** Commit even if nothing changes. */
  force?: boolean;
}

/** What came of a step: its outcome, or the error that refused it. */
export type Verdict = Outcome<unknown> | { error: unknown };

/** Steps that have been decided together, and the commit that they make. */
export interface Batch<E> {
  /** The first of the entries: as many as fit. No verdict holds until the draft is confirmed. */
  decided: [E, Verdict][];
  draft: Draft;
  /** What to commit, if anything. */
  data?: Uint8Array;
}

/** Decides as many of the entries as fit one commit, in order, on one draft. It stores nothing. */
export function decideBatch<E extends Entry>(
  state: State,
  now: number,
  entries: E[],
  policies?: readonly Policy[],
  facts?: TimeFacts,
): Batch<E> {
  const draft = new Draft(state, now, policies, facts);
  const decided = Array.from(draft.budgeted(entries), (entry): [E, Verdict] => [
    entry,
    verdictOn(draft, entry.step),
  ]);
  // A refused step changes nothing, and was not reviewed, so it leaves even a due timer alone.
  if (decided.some(([, verdict]) => !('error' in verdict))) nameMarkers(draft);
  if (!draft.changed && !decided.some(([{ force }]) => force)) return { decided, draft };

  const data = packCommit(draft);
  if (data.length <= ITEM_DATA_BYTES) return { decided, draft, data };
  // The last step broke the budget. The others go ahead, and then it is tried by itself.
  const others = entries.slice(0, decided.length - 1);
  if (others.length > 0) return decideBatch(state, now, others, policies, facts);
  const error = new Problem('too-large', 'The change is too large to be stored.');
  return { decided: decided.map(([entry]) => [entry, { error }]), draft: new Draft(state, now) };
}

function verdictOn(draft: Draft, step: Step<unknown>): Verdict {
  try {
    const outcome = decide(draft, step);
    // It would meet the same state again and again, and its app's queue would never empty.
    if ('rest' in outcome && !draft.changed) throw new Error('A step made no progress.');
    return outcome;
  } catch (error) {
    return { error };
  }
}
