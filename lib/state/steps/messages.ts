// Sends a message to workers, for a user or about a changed secret. `actions/answers.ts` takes it
// from there.
import { isFinal } from '../../protocol/api.ts';
import {
  LOG_LEVELS,
  MAX_OPTIONS_BYTES,
  type MessageCall,
  type MessageView,
  SECRETS_CHANGED,
} from '../../protocol/messages.ts';
import { Problem } from '../../protocol/problem.ts';
import { MAX_INSTANCES } from '../../spec/schema/limits.ts';
import { jsonBytes } from '../actions/answers.ts';
import { setLevels } from '../actions/log-levels.ts';
import type { Draft } from '../model/draft.ts';
import { messages } from '../model/indexes.ts';
import { MAX_PENDING_MESSAGES } from '../model/limits.ts';
import { messageId } from '../model/names.ts';
import type { MessageReceipt } from '../model/records.ts';
import type { State } from '../model/state.ts';
import type { Step } from '../model/step.ts';
import { knownInstance, knownRole, refusal } from '../queries/known.ts';
import { readLevels } from '../queries/log-levels.ts';
import { review } from '../review/review.ts';
import { messageView } from '../views/messages.ts';
import { onTerms, type Terms } from './order.ts';

/** Returns the step that sends a user's message to workers. */
export function send(app: string, call: MessageCall, terms: Terms = {}): Step<MessageView> {
  return function step(draft) {
    if (jsonBytes(call.options) > MAX_OPTIONS_BYTES) {
      throw refusal(`The options take over ${MAX_OPTIONS_BYTES} bytes as JSON.`, ['options']);
    }
    const levels = call.name === LOG_LEVELS ? readLevels(call.options) : undefined;
    const options = levels ? Object.fromEntries(levels) : call.options;
    const outcome = onTerms(app, terms, (): MessageReceipt => {
      const id = recordMessage(draft, { ...call, options });
      // In the message's first commit, so that a launch either has the levels or gets the message.
      if (levels) setLevels(draft, call, levels);
      review(draft);
      const { options: _, ...view } = messageView(draft, draft.must('messages', id));
      return { ...view, version: draft.version };
    })(draft);
    if ('rest' in outcome) return { rest: step };
    const { version, ...view } = outcome.result;
    return { result: { ...view, options } };
  };
}

/**
 * Records a message and returns its id. Throws, having changed nothing, if the message cannot be
 * sent.
 */
function recordMessage(draft: Draft, message: MessageCall): string {
  const { timeoutMs, ...call } = message;
  const { name: app, state, run, messagesSent = 0 } = draft.app;
  if (isFinal(state)) {
    throw new Problem('wrong-state', `${app} has ended (${state}), so it has no workers to tell.`);
  }
  const audience = audienceOf(draft, message);
  requireRoom(draft, audience);

  const id = messageId(draft.version, messagesSent + 1, draft.app.era);
  const times = { sentIn: draft.version, sentAt: draft.now, deadline: draft.now + timeoutMs };
  draft.patchApp({ messagesSent: messagesSent + 1 });
  draft.put('messages', id, { id, ...call, run, ...times, audience, sendingAfter: '' });
  const whom = call.instance ?? (call.role === undefined ? 'every role' : `role ${call.role}`);
  draft.note('message', `Message ${id} (${call.name}) was sent to ${whom}.`, call.instance);
  return id;
}

function audienceOf(state: State, { role, instance }: MessageCall): number {
  if (role !== undefined && instance !== undefined) {
    throw new Problem('invalid-change', 'Name a role or an instance, not both.');
  }
  if (role !== undefined) return knownRole(state, role, ['role']).desired;
  if (instance === undefined) return state.roles.reduce((sum, { desired }) => sum + desired, 0);
  knownInstance(state, instance, ['instance']);
  return 1;
}

function requireRoom(state: State, audience: number): void {
  const pending = [...state.members(messages.pending())];
  const total = pending.reduce((sum, message) => sum + message.audience, audience);
  if (pending.length < MAX_PENDING_MESSAGES && total <= MAX_INSTANCES) return;
  throw new Problem(
    'wrong-state',
    `At most ${MAX_PENDING_MESSAGES} messages, for ${MAX_INSTANCES} instances in all, may be ` +
      `pending at once. Wait for one of the ${pending.length} to settle.`,
  );
}

/** Long enough for a container that was launched with the old value to get its files and listen. */
const SECRETS_TIMEOUT_MS = 600_000;

/**
 * Tells the role's workers the names, and never the values, of those changed secrets that it uses.
 * Returns the reason if there is no room for the message.
 */
export function announceSecrets(draft: Draft, role: string, changed: string[]): string | void {
  const used = new Set(Object.values(draft.roleSpec(role)?.secrets ?? {}));
  const secrets = [...used].filter((name) => changed.includes(name)).sort();
  if (secrets.length === 0 || !draft.active || !draft.get('roles', role)?.desired) return;
  const news = `Role ${role} has a changed secret: ${secrets.join(', ')}.`;
  draft.note('secret', news);
  try {
    recordMessage(draft, {
      name: SECRETS_CHANGED,
      options: { secrets },
      role,
      timeoutMs: SECRETS_TIMEOUT_MS,
    });
  } catch (error) {
    // The rest of the RM's batch must not be refused with it.
    if (!(error instanceof Problem)) throw error;
    const reason = `Its workers were not told. ${error.message}`;
    draft.note('secret', reason);
    return `${news} ${reason}`;
  }
}
