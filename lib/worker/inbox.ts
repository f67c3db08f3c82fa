// Takes a container's messages from the sidecar, and answers each.
import { format } from 'node:util';
import { z } from 'zod';
import { pause, systemClock } from '../base/clock.ts';
import { MAX_ANSWER_BYTES, MAX_MESSAGE_TIMEOUT_MS, Message } from '../protocol/messages.ts';
import { MAX_WAIT_MS } from '../protocol/rm.ts';
import { decode } from '../zookeeper/layout.ts';
import type { SidecarLink } from './sidecar-link.ts';

/** The pause after a reply with nothing new, in case the sidecar answers polls at once. */
const IDLE_MS = 250;

/** JSON takes at most six bytes for one UTF-16 unit. */
const SAFE_ERROR_CHARS = Math.floor(MAX_ANSWER_BYTES / 6) - 2;

const Messages = z.object({ messages: z.array(Message) });

/**
 * Handles a message. What it returns or throws is the answer. The signal aborts at the message's
 * deadline.
 */
export type MessageHandler = (message: Message, signal: AbortSignal) => unknown;

export interface InboxOptions {
  link: SidecarLink;
  handle: MessageHandler;
  /** Aborts when no more messages are to be taken. */
  stop: AbortSignal;
  /** Aborts when the message in hand is to be given up too. */
  abandon: AbortSignal;
  log(message: string): void;
}

/**
 * Handles messages one at a time, until stopped or dismissed. It never rejects. Answers are
 * remembered until their deadline, so a message that is offered again is not handled twice.
 */
export async function receive(options: InboxOptions): Promise<void> {
  const { link, stop, abandon, log } = options;
  const answers = new Map<string, { body: string; deadline: number }>();
  while (!stop.aborted && !link.dismissed.aborted) {
    let fresh = false;
    try {
      const path = `/v1/messages?waitMs=${MAX_WAIT_MS}`;
      const reply = decode(Messages, await link.call({ path, waitMs: MAX_WAIT_MS, signal: stop }));
      if (!reply) throw new Error("The reply to GET /v1/messages is not a sidecar's.");
      for (const message of reply.messages) {
        if (stop.aborted) return;
        const { id, deadline } = message;
        const known = answers.get(id)?.body;
        const body = known ?? (await answerTo(message, options));
        answers.set(id, { body, deadline });
        const path = `/v1/messages/${encodeURIComponent(id)}`;
        await link.call({ path, body: () => body, signal: abandon });
        fresh ||= known === undefined && Date.now() < deadline;
      }
    } catch (error) {
      if (!stop.aborted) log((error as Error).message);
    }
    for (const [id, { deadline }] of answers) if (deadline <= Date.now()) answers.delete(id);
    if (!fresh) await pause(systemClock, IDLE_MS, stop);
  }
}

/** Runs the handler, and returns the JSON of its result or its error. */
async function answerTo(message: Message, { handle, abandon }: InboxOptions): Promise<string> {
  const leftMs = Math.min(message.deadline - Date.now(), MAX_MESSAGE_TIMEOUT_MS);
  // A late message is answered and not skipped, as a sidecar whose clock is behind would go on
  // offering it.
  if (leftMs <= 0) return failure("The deadline had passed, by the worker's clock.");
  const limit = new AbortController();
  const cutOff = new Promise<never>((_, reject) => {
    limit.signal.addEventListener('abort', () => reject(limit.signal.reason));
  });
  const timer = setTimeout(() => limit.abort(new Error('The deadline passed.')), leftMs);
  const close = (): void => limit.abort(abandon.reason);
  abandon.addEventListener('abort', close);
  try {
    // A race, so that a handler which never returns does not hold up every later message.
    const result = await Promise.race([cutOff, handle(message, limit.signal)]);
    const bytes = Buffer.byteLength(JSON.stringify(result) ?? '');
    if (bytes <= MAX_ANSWER_BYTES) return JSON.stringify({ result });
    return failure(`The result is ${bytes} bytes as JSON, and the limit is ${MAX_ANSWER_BYTES}.`);
  } catch (error) {
    return failure(error instanceof Error ? error.message || error.name : format('%s', error));
  } finally {
    clearTimeout(timer);
    abandon.removeEventListener('abort', close);
  }
}

function failure(text: string): string {
  const fits = Buffer.byteLength(JSON.stringify(text)) <= MAX_ANSWER_BYTES;
  const error = fits ? text : `${text.slice(0, SAFE_ERROR_CHARS)}…`;
  return JSON.stringify({ error: error || 'The handler failed.' });
}
