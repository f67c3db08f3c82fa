// One call of the events webhook, as a step.
import type { EventsReply } from '../../protocol/rm.ts';
import { putEntry } from '../actions/checkpoint.ts';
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
  return admitting(call, (draft) => {
    const entries = (call.checkpoint ?? []).map((entry): Task => ({
      index: -1,
      run: (draft) => putEntry(draft, entry),
    }));
    return work(call, [...plan(draft, events), ...entries], 0, [])(draft);
  });
}

/** Checks the caller before a step. Each commit needs that, as a successor may come between two. */
function admitting(call: Call, step: Step<Rejected>): Step<Rejected> {
  return (draft) => {
    admit(draft, call);
    return step(draft);
  };
}

function work(call: Call, tasks: Task[], from: number, earlier: Rejected): Step<Rejected> {
  return (draft) => {
    if (call.epoch !== undefined) draft.patchApp({ epoch: call.epoch });
    const rejected = [...earlier];
    for (let next = from, task; (task = tasks[next]); next++) {
      // While a new run's instances are being reset, they still show the last one.
      const busy = draft.full || draft.app.resetAfter !== undefined;
      const outcome = busy ? UNFINISHED : draft.app.rmEnded ? undefined : task.run(draft);
      if (outcome === UNFINISHED)
        return { rest: admitting(call, work(call, tasks, next, rejected)) };
      if (outcome && rejected.at(-1)?.index !== task.index) {
        rejected.push({ index: task.index, reason: outcome });
      }
    }
    acknowledge(draft, call.after);
    noteSecret(draft, call);
    return { result: rejected };
  };
}
