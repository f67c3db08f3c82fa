// Messages and their answers, as the API shows them.
import {
  type Answer as AnswerView,
  MAX_ANSWER_BYTES,
  type MessagePage,
  type MessageView,
} from '../../protocol/messages.ts';
import { Problem } from '../../protocol/problem.ts';
import { answers, messages } from '../model/indexes.ts';
import { MAX_ANSWERS_BYTES, PAGE_CHARS } from '../model/limits.ts';
import { answerKey, messageOrder } from '../model/names.ts';
import type { Answer, Lapse, Message } from '../model/records.ts';
import type { State } from '../model/state.ts';
import type { Filter, Keyed } from './lists.ts';

const LAPSES: Record<Lapse, string> = {
  'no-container': 'The instance had no launched container to be told.',
  'container-ended': 'The container ended before it answered.',
  'run-ended': 'The run ended before the container answered.',
  deadline: 'No answer came before the deadline.',
  'too-large': `The worker answered, but with over ${MAX_ANSWER_BYTES} bytes.`,
  'no-room': `The worker answered, but the app's answers already take ${MAX_ANSWERS_BYTES} bytes.`,
};

/** Returns the message that a user has named, or refuses. */
export function knownMessage(state: State, id: string): Message {
  const message = state.get('messages', id);
  if (message && !message.forgotten) return message;
  throw new Problem('not-found', `There is no message "${id}", pending or lately settled.`);
}

/** Counts a message's answers in each state. */
export function countAnswers(state: State, id: string): Record<Answer['state'], number> {
  const count = (which: Answer['state']): number => state.count(answers.inState(id, which));
  return { pending: count('pending'), succeeded: count('succeeded'), failed: count('failed') };
}

/** Returns a message with the counts of its answers. */
export function messageView(state: State, message: Message): MessageView {
  const { sentIn, audience, sendingAfter, settledIn, forgotten, ...view } = message;
  const { pending, succeeded, failed } = countAnswers(state, message.id);
  // A flex may have changed who is left to reach, but 0 would say that the message has settled.
  const unreached =
    sendingAfter === undefined ? 0 : Math.max(1, audience - pending - succeeded - failed);
  return { ...view, pending: pending + unreached, succeeded, failed };
}

/** Lists the messages that are kept, oldest first. */
export function* listMessages(state: State, { after }: Filter): Keyed<MessageView> {
  for (const message of state.members(messages.kept(), { after: after && messageOrder(after) })) {
    yield [message.id, messageView(state, message)];
  }
}

/**
 * Returns a message with a page of its answers. `after` is the number of the last answer of the
 * page before.
 */
export function messagePage(
  state: State,
  id: string,
  { after = -1, limit }: { after?: number; limit: number },
): MessagePage {
  const page: MessagePage = { ...messageView(state, knownMessage(state, id)), answers: [] };
  let chars = 0;
  for (let n = after + 1, row; (row = state.get('answers', answerKey(id, n))); n++) {
    if (page.answers.length === limit || chars > PAGE_CHARS) return { ...page, next: `${n - 1}` };
    const answer = answerView(row);
    page.answers.push(answer);
    chars += JSON.stringify(answer).length;
  }
  return page;
}

function answerView({ instance, container, state, result, error, lapse }: Answer): AnswerView {
  const why = lapse ? LAPSES[lapse] : error;
  return { instance, container: container ?? null, state, result, error: why };
}
