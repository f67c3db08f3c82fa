// Sends messages on to their instances, and fails the answers that have not come by the deadline.
import { expireMessages, reachInstances } from '../actions/answers.ts';
import { messages } from '../model/indexes.ts';
import type { Pass, Timer } from './pass.ts';
import { isSkipped, putBack, putBackRows } from './timers.ts';

/** A message's deadline is its sender's order, so an outage does not lengthen it. */
const deadlineTimer: Timer = {
  due: (draft) => draft.first(messages.pending())?.deadline,
  afterStepBack: (draft) =>
    putBackRows(draft, messages.pending(), (message) =>
      putBack(draft, message, { sentAt: 0, deadline: message.deadline - message.sentAt }),
    ),
  afterLeap(draft, leap) {
    const by = leap.to - leap.from;
    for (const key of draft.budgeted(draft.keys(messages.pending()))) {
      const { sentAt, deadline } = draft.must('messages', key);
      if (deadline > leap.to) break;
      if (!isSkipped(leap, deadline)) continue;
      draft.patch('messages', key, { sentAt: sentAt + by, deadline: deadline + by });
    }
  },
};

/** Gives each instance of a message its answer's row, and settles the messages that are overdue. */
export const messagesPass: Pass = {
  during: 'always',
  run(draft) {
    // Only an instance that has been reached has an answer that can expire.
    reachInstances(draft);
    expireMessages(draft);
  },
  timers: [deadlineTimer],
};
