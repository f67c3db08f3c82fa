// Derives the sidecar's keys from the webhook secret, so that an operator has only that to give.
import { createHmac } from 'node:crypto';
import { splitSecrets } from '../../protocol/signing.ts';

/**
 * Returns keys for one purpose, so that nothing made with them is ever a valid webhook signature.
 * The first is the current secret's, and any others are the previous ones'.
 */
export function deriveKeys(secrets: string, purpose: string): Buffer[] {
  return splitSecrets(secrets).map((secret) => {
    const bytes = Buffer.from(secret.replace('whsec_', ''), 'base64');
    return createHmac('sha256', bytes).update(`herdwick ${purpose}`).digest();
  });
}
