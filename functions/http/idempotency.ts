// Reads the Idempotency-Key header, which lets a caller repeat a change whose reply was lost.
import type { Context } from 'hono';
import { Problem } from '../../lib/protocol/problem.ts';

const MAX_KEY_CHARS = 255;

/** The request's Idempotency-Key, if it has one. */
export function idempotencyKey(c: Context): string | undefined {
  const key = c.req.header('idempotency-key');
  // An empty one is most likely an unset variable, whose sender counts on repeats being safe.
  if (key === '' || (key && key.length > MAX_KEY_CHARS)) {
    throw new Problem('bad-request', `An Idempotency-Key has 1 to ${MAX_KEY_CHARS} characters.`);
  }
  return key;
}
