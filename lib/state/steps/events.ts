// One call of the events webhook, as a step.
import { Problem } from '../../protocol/problem.ts';
import type { CheckpointEntry, EventsReply } from '../../protocol/rm.ts';
import type { Draft } from '../model/draft.ts';
import { MAX_CHECKPOINT_ENTRIES } from '../model/limits.ts';
import type { Step } from '../model/step.ts';
import { admit, type Call, noteSecret } from './caller.ts';
import { type Numbered, plan, type Task, UNFINISHED } from './event-tasks.ts';
import { acknowledge } from './taken.ts';

type Rejected = EventsReply['rejected'];

/**
 * Returns the step that applies a call's events and checkpoint, over as many commits as they need.
 * Its result lists the events that were rejected.
 */
export function receive(call: Call, events: Numbered[]): Step<Rejected> {
  return (draft) => {
    admit(draft, call);
    const entries = (call.checkpoint ?? []).map((entry): Task => ({
      index: -1,
      run: (draft) => putEntry(draft, entry),
    }));
    return work(call, [...plan(draft, events), ...entries], [])(draft);
  };
}

function work(call: Call, tasks: Task[], earlier: Rejected): Step<Rejected> {
  return (draft) => {
    // Each commit checks the caller, as a newer sidecar or another run may come between two.
    admit(draft, call);
    if (call.epoch !== undefined) draft.patchApp({ epoch: call.epoch });
    const rejected = [...earlier];
    let next = 0;
    for (const task of draft.budgeted(tasks)) {
      // While a new run's instances are being reset, they still show the last one.
      if (draft.app.resetAfter !== undefined) break;
      const outcome = draft.app.rmEnded ? undefined : task.run(draft);
      if (outcome === UNFINISHED) break;
      if (outcome && rejected.at(-1)?.index !== task.index) {
        rejected.push({ index: task.index, reason: outcome });
      }
      next += 1;
    }
    if (next < tasks.length) return { rest: work(call, tasks.slice(next), rejected) };
    acknowledge(draft, call.after);
    noteSecret(draft, call);
    return { result: rejected };
  };
}

/** Stores an entry of the checkpoint, or deletes one that has no value. */
function putEntry(draft: Draft, { key, value }: CheckpointEntry): void {
  if (value === undefined) return draft.delete('checkpoint', key);
  draft.put('checkpoint', key, value);
  if (draft.size('checkpoint') > MAX_CHECKPOINT_ENTRIES) {
    throw new Problem('too-large', `A checkpoint holds at most ${MAX_CHECKPOINT_ENTRIES} entries.`);
  }
}
