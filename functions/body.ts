import type { z } from 'zod';
import { jsonPointer, Problem } from '../lib/protocol/problem.ts';
import { MAX_NESTING } from '../lib/spec/limits.ts';

const MAX_ERRORS = 20;

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function parseJson(bytes: Uint8Array): unknown {
  try {
    const text = utf8.decode(bytes);
    checkNesting(text);
    // An order with nothing to say may send no body.
    return text.trim() === '' ? {} : JSON.parse(text);
  } catch (error) {
    if (error instanceof Problem) throw error;
    // The parser's own message quotes the body, which may hold an environment.
    const where = /at position \d+/.exec((error as Error).message)?.[0];
    const what = error instanceof SyntaxError ? 'malformed JSON' : 'not UTF-8';
    throw new Problem('malformed-json', `The body is ${what}${where ? ` ${where}` : ''}.`);
  }
}

/** Before parsing, so that a hostile body costs one pass and no memory. */
function checkNesting(text: string): void {
  let depth = 0;
  let quoted = false;
  for (let i = 0; i < text.length; i++) {
    const char = text[i];
    if (char === '"') quoted = !quoted;
    else if (quoted) i += char === '\\' ? 1 : 0;
    else if (char === ']' || char === '}') depth -= 1;
    else if ((char === '[' || char === '{') && ++depth > MAX_NESTING) {
      throw new Problem(
        'bad-request',
        `The body is nested over the limit of ${MAX_NESTING} levels.`,
      );
    }
  }
}

export function check<T>(schema: z.ZodType<T>, value: unknown, what: 'body' | 'query'): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const errors = error.issues
    .slice(0, MAX_ERRORS)
    .map(({ path, message }) => ({ pointer: jsonPointer(path), detail: message }));
  const detail = `The ${what} is not valid. ${describe(error)}`;
  throw new Problem('bad-request', detail, what === 'body' ? errors : undefined);
}

export function describe(error: z.ZodError): string {
  return error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))
    .join('; ')
    .slice(0, 1000);
}
