// Each instance's answer to a message, from the command that asks for it until it is given or fails.
import { LOG_LEVELS, MAX_ANSWER_BYTES, SECRETS_CHANGED } from '../../protocol/messages.ts';
import type { EventOf } from '../../protocol/rm.ts';
import type { Draft } from '../model/draft.ts';
import { answers, instances, messages } from '../model/indexes.ts';
import { MAX_ANSWERS_BYTES } from '../model/limits.ts';
import { answerKey, nameOf } from '../model/names.ts';
import type { Answer, Instance, Lapse, Message } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { containerOf } from '../queries/links.ts';
import { type Keyed, walk } from '../views/lists.ts';
import { countAnswers } from '../views/messages.ts';

type Verdict = Pick<Answer, 'state' | 'result' | 'error' | 'lapse'>;

const utf8 = new TextEncoder();

/** Returns the size of a value as JSON in UTF-8. */
export function jsonBytes(value: unknown): number {
  return utf8.encode(JSON.stringify(value)).length;
}

/**
 * Opens an answer for each instance that a message has yet to reach. It takes one message after
 * another, so that every container gets them in the order of their sending.
 */
export function reachInstances(draft: Draft): void {
  for (const message of draft.budgetedRows(messages.sending())) {
    const { id } = message;
    let { sendingAfter } = message;
    const { pending, succeeded, failed } = countAnswers(draft, id);
    let number = pending + succeeded + failed;
    const done = draft.reachAll(unreached(draft, message), ([key, instance]) => {
      // Or every message to a job that is partly done would fail.
      if (instance.done === 'succeeded' && message.instance === undefined) return;
      draft.put('answers', answerKey(id, number++), ask(draft, message, instance));
      sendingAfter = key;
    });
    draft.patch('messages', id, { sendingAfter: done ? undefined : sendingAfter });
    settleIfAnswered(draft, id);
  }
}

function* unreached(state: State, { role, instance, sendingAfter }: Message): Keyed<Instance> {
  if (instance === undefined) {
    return yield* walk(state, instances.wanted, { role, after: sendingAfter || undefined });
  }
  const named = state.get('instances', instance);
  if (named) yield [instance, named];
}

function ask(draft: Draft, { id, name }: Message, instance: Instance): Answer {
  const row = { message: id, instance: nameOf(instance) };
  const container = containerOf(draft, instance);
  if (container?.launch) {
    return { ...row, container: container.id, state: 'pending', openedIn: draft.version };
  }
  // Its next launch carries the levels, and the secrets' new values.
  const inherited = name === LOG_LEVELS || name === SECRETS_CHANGED;
  return { ...row, ...(inherited ? { state: 'succeeded' } : lapsed('no-container')) };
}

/** Fails the pending answers of each message that is past its deadline. */
export function expireMessages(draft: Draft): void {
  for (const { id, deadline } of draft.budgetedRows(messages.pending())) {
    if (deadline > draft.now) return;
    for (const key of draft.budgeted(draft.keys(answers.inState(id, 'pending')))) {
      conclude(draft, key, lapsed('deadline'));
    }
  }
}

/** Fails every answer that is awaited from a container. */
export function giveUpOnAnswers(draft: Draft, container: string, lapse: Lapse): void {
  // eslint-disable-next-line no-restricted-syntax -- There are at most MAX_PENDING_MESSAGES.
  for (const key of draft.keys(answers.awaitedFrom(container))) conclude(draft, key, lapsed(lapse));
}

/** Records a worker's answer, if it is still awaited. */
export function onAnswered(draft: Draft, event: EventOf<'answered'>): void {
  const awaited = [...draft.keys(answers.awaitedFrom(event.container))];
  const key = awaited.find((each) => draft.must('answers', each).message === event.message);
  if (key === undefined) return;
  const late = draft.must('messages', event.message).deadline <= draft.now;
  conclude(draft, key, late ? lapsed('deadline') : verdictOf(draft, event));
}

function verdictOf(state: State, { result, error }: EventOf<'answered'>): Verdict {
  const bytes = jsonBytes(error ?? result);
  if (bytes > MAX_ANSWER_BYTES) return lapsed('too-large');
  if (bytes > 0 && state.bytesIn('answers') + bytes > MAX_ANSWERS_BYTES) return lapsed('no-room');
  return error === undefined ? { state: 'succeeded', result } : { state: 'failed', error };
}

function lapsed(lapse: Lapse): Verdict {
  return { state: 'failed', lapse };
}

function conclude(draft: Draft, key: string, verdict: Verdict): void {
  const { message } = draft.patch('answers', key, { ...verdict, openedIn: undefined });
  settleIfAnswered(draft, message);
}

function settleIfAnswered(draft: Draft, id: string): void {
  const { name, instance, sendingAfter } = draft.must('messages', id);
  const { pending, succeeded, failed } = countAnswers(draft, id);
  if (pending > 0 || sendingAfter !== undefined) return;
  draft.patch('messages', id, { settledIn: draft.version });
  const text = `Message ${id} (${name}) has settled: ${succeeded} succeeded, ${failed} failed.`;
  draft.note('answered', text, instance);
}
