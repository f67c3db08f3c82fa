// What an RM leaves with a run for its successor. It means nothing to the functions.
import { Problem } from '../../protocol/problem.ts';
import type { CheckpointEntry, ResumeReply } from '../../protocol/rm.ts';
import type { Draft } from '../model/draft.ts';
import { MAX_CHECKPOINT_ENTRIES, PAGE_CHARS } from '../model/limits.ts';
import type { State } from '../model/state.ts';

/** Stores an entry of the checkpoint, or deletes one that has no value. */
export function putEntry(draft: Draft, { key, value }: CheckpointEntry): void {
  if (value === undefined) return draft.delete('checkpoint', key);
  draft.put('checkpoint', key, value);
  if (draft.size('checkpoint') > MAX_CHECKPOINT_ENTRIES) {
    throw new Problem('too-large', `A checkpoint holds at most ${MAX_CHECKPOINT_ENTRIES} entries.`);
  }
}

/** Returns the page of the checkpoint that follows the key `after`. */
export function checkpointAfter(state: State, after?: string): Omit<ResumeReply, 'queue'> {
  const checkpoint: ResumeReply['checkpoint'] = [];
  let chars = 0;
  for (const [key, value] of state.rows('checkpoint', after)) {
    if (chars > PAGE_CHARS) return { checkpoint, next: checkpoint.at(-1)?.key };
    const entry = { key, value };
    checkpoint.push(entry);
    chars += JSON.stringify(entry).length;
  }
  return { checkpoint };
}
