// Reads a request's body within its limits, parses it as JSON, and checks it against a schema.
import type { z } from 'zod';
import { fieldError, jsonPointer, Problem } from '../../lib/protocol/problem.ts';
import { MAX_WEBHOOK_BYTES } from '../../lib/protocol/rm.ts';
import { isMap } from '../../lib/spec/schema/collections.ts';
import { checkJsonBounds } from './json-bounds.ts';

const MAX_ERRORS = 20;

/** The most of an unwanted body that is read. A sender of more may see its connection close. */
const MAX_DISCARDED_BYTES = 2 * MAX_WEBHOOK_BYTES;

/**
 * The largest body that is read without a stream. On Node, making a stream costs a small request
 * more than deciding on it does.
 */
const MAX_WHOLE_BYTES = 64 * 1024;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/**
 * Reads a whole body, and throws if it is over `maxBytes`. It counts what arrives, since a body
 * need not declare its length.
 */
export async function readBody(request: Request, maxBytes: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  const size = await pump(request, maxBytes, (chunk) => chunks.push(chunk)).catch(() => {
    throw new Problem('bad-request', 'The body was cut off.');
  });
  if (size > maxBytes) {
    throw new Problem('too-large', `The body is over this route's limit of ${maxBytes} bytes.`);
  }
  const bytes = new Uint8Array(size);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/**
 * Reads and drops the rest of a body. A body left unread costs its sender the reply, or the next
 * one on the same connection.
 */
export async function discardBody(request: Request): Promise<void> {
  // Reading fails only if the sender has gone, and then nobody is left to tell.
  await pump(request, MAX_DISCARDED_BYTES, () => {}).catch(() => {});
}

/**
 * Hands a body's chunks to `take`, and returns the bytes seen. It stops at the first chunk past
 * `maxBytes`, and leaves the rest readable.
 */
async function pump(
  request: Request,
  maxBytes: number,
  take: (chunk: Uint8Array) => void,
): Promise<number> {
  let size = 0;
  for await (const chunk of chunksOf(request)) {
    size += chunk.length;
    if (size > maxBytes) break;
    take(chunk);
  }
  return size;
}

/** HTTP holds a body to its declared length, so a short one is safe to take whole. */
async function* chunksOf(request: Request): AsyncGenerator<Uint8Array> {
  const { headers } = request;
  const declared = Number(headers.get('content-length') ?? Infinity);
  if (declared <= MAX_WHOLE_BYTES && !headers.has('transfer-encoding')) {
    if (!request.bodyUsed) yield new Uint8Array(await request.arrayBuffer());
  } else if (request.body) yield* request.body.values({ preventCancel: true });
}

/**
 * Deletes the null fields of a parsed body, except in a worker's `result`. Many languages write a
 * field that has no value as null. It changes the value in place, as a copy would double what a
 * large body takes.
 */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) value.forEach(withoutNulls);
  if (!isMap(value)) return value;
  for (const name of Object.keys(value)) {
    if (name === 'result' && value.type === 'answered') continue;
    if (value[name] === null) delete value[name];
    else withoutNulls(value[name]);
  }
  return value;
}

/**
 * Throws if any key in a body is `__proto__`. Zod passes over that key in silence, and the rest of
 * an order would be carried out without it.
 */
export function refuseProto(value: unknown, path: string[] = []): void {
  if (typeof value !== 'object' || value === null) return;
  for (const [name, field] of Object.entries(value)) {
    if (name === '__proto__') {
      const detail = 'No key or role can be named "__proto__".';
      throw new Problem('bad-request', detail, [{ pointer: jsonPointer([...path, name]), detail }]);
    }
    refuseProto(field, [...path, name]);
  }
}

/** Parses a body as JSON, once it is known to be within bounds. An empty body gives `{}`. */
export function parseJson(bytes: Uint8Array): unknown {
  checkJsonBounds(bytes);
  try {
    const text = utf8.decode(bytes);
    // An order with nothing to say may send no body.
    return text.trim() === '' ? {} : JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the body, which may hold an environment.
    const where = /at position \d+/.exec((error as Error).message)?.[0];
    const what = error instanceof SyntaxError ? 'malformed JSON' : 'not UTF-8';
    throw new Problem('malformed-json', `The body is ${what}${where ? ` ${where}` : ''}.`);
  }
}

/** Returns a body or a query as its schema parses it, or throws a `bad-request` problem. */
export function check<T>(schema: z.ZodType<T>, value: unknown, what: 'body' | 'query'): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const errors = error.issues.slice(0, MAX_ERRORS).map(fieldError);
  const detail = `The ${what} is not valid. ${describe(error)}`;
  throw new Problem('bad-request', detail, what === 'body' ? errors : undefined);
}

/** Puts the first three issues of a schema error into one line of bounded length. */
export function describe(error: z.ZodError): string {
  return error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))
    .join('; ')
    .slice(0, 1000);
}
