import { createHmac } from 'node:crypto';

/** A key for one purpose, so that nothing made with it is ever a valid webhook signature. */
export function deriveKey(secret: string, purpose: string): Buffer {
  const bytes = Buffer.from(secret.trim().replace('whsec_', ''), 'base64');
  return createHmac('sha256', bytes).update(`herdwick ${purpose}`).digest();
}
