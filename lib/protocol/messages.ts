// What users say to workers, and what each answers. docs/guides/messages.md gives the rules.
import { z } from 'zod';

/**
 * The most that a message's options may take as JSON. A copy goes to every worker that it is for.
 */
export const MAX_OPTIONS_BYTES = 4096;

/** The most that one worker's result may take as JSON, or its error as text. */
export const MAX_ANSWER_BYTES = 4096;

const DEFAULT_MESSAGE_TIMEOUT_MS = 60_000;

/** The longest that workers may be given to answer. */
export const MAX_MESSAGE_TIMEOUT_MS = 3_600_000;
const TIMEOUT = 'workers must be given from 1 ms to 1 hour to answer, in whole milliseconds';

/** The message whose options later containers inherit: levels by logger, with `null` to reset. */
export const LOG_LEVELS = 'log-levels';

/** The message that names, as `secrets` in its options, those of a role's that have a new value. */
export const SECRETS_CHANGED = 'secrets-changed';

/** A level to which a message may set a worker's logger. */
export const LogLevel = z.enum(['fatal', 'error', 'warn', 'info', 'debug', 'trace']);
export type LogLevel = z.infer<typeof LogLevel>;

/** The order that sends a message to an instance, a role or every role. */
export const MessageCall = z.strictObject({
  name: z.string().regex(/^[\w.:-]{1,64}$/, 'must be 1 to 64 letters, digits, _ . : and -'),
  options: z.record(z.string(), z.unknown()).default({}),
  role: z.string().optional(),
  instance: z.string().optional(),
  timeoutMs: z
    .int(TIMEOUT)
    .positive(TIMEOUT)
    .max(MAX_MESSAGE_TIMEOUT_MS, TIMEOUT)
    .default(DEFAULT_MESSAGE_TIMEOUT_MS),
});
export type MessageCall = z.infer<typeof MessageCall>;

/** A message as a worker gets it. */
export const Message = z.object({
  id: z.string(),
  name: z.string(),
  options: z.record(z.string(), z.unknown()),
  deadline: z.number().describe('Epoch milliseconds. A later answer does not count'),
});
export type Message = z.infer<typeof Message>;

/** A message as its sender sees it, with the count of its answers. */
export const MessageView = Message.extend({
  run: z.string(),
  role: z.string().optional(),
  instance: z.string().optional(),
  sentAt: z.number(),
  pending: z.int().describe('Workers yet to answer. At 0 the message is settled'),
  succeeded: z.int(),
  failed: z.int().describe('Answered with an error, ended first, or missed the deadline'),
});
export type MessageView = z.infer<typeof MessageView>;

/** One instance's answer to a message, or the lack of one. */
export const Answer = z.object({
  instance: z.string(),
  container: z.string().nullable().describe('Null for an instance that had none to be told'),
  state: z.enum(['pending', 'succeeded', 'failed']),
  result: z.unknown().optional(),
  error: z.string().optional(),
});
export type Answer = z.infer<typeof Answer>;

/** A message with one page of its answers. */
export const MessagePage = MessageView.extend({
  answers: z.array(Answer),
  next: z.string().optional(),
});
export type MessagePage = z.infer<typeof MessagePage>;
