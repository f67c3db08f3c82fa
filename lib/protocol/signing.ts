// Standard Webhooks signatures, on Web Crypto.
import { decodeBase64, encodeBase64 } from 'hono/utils/encode';
import { Problem } from './problem.ts';

const SECRET_PREFIX = 'whsec_';
const MIN_SECRET_BYTES = 16;

/** What the specification's own verifier allows. */
const MAX_SKEW_MS = 5 * 60_000;

const utf8 = new TextEncoder();

export function newWebhookSecret(): string {
  return SECRET_PREFIX + encodeBase64(crypto.getRandomValues(new Uint8Array(32)).buffer);
}

export class Signer {
  readonly #key: Uint8Array<ArrayBuffer>;

  /** A secret is `whsec_` and base64. As in the specification, the prefix may be left out. */
  constructor(secret: string) {
    const encoded = secret.trim().replace(SECRET_PREFIX, '');
    try {
      this.#key = decodeBase64(encoded);
      if (this.#key.length < MIN_SECRET_BYTES) throw new RangeError();
    } catch {
      throw new Error(
        `HERDWICK_WEBHOOK_SECRET must be ${SECRET_PREFIX} followed by at least ${MIN_SECRET_BYTES} ` +
          `bytes in base64. Make one with: echo ${SECRET_PREFIX}$(openssl rand -base64 32)`,
      );
    }
  }

  /** The headers to send with `body`. A retry keeps its id and is signed again. */
  async sign(id: string, body: string, now: number): Promise<Record<string, string>> {
    const timestamp = String(Math.floor(now / 1000));
    return {
      'webhook-id': id,
      'webhook-timestamp': timestamp,
      'webhook-signature': await this.#signature(id, timestamp, utf8.encode(body)),
    };
  }

  /** Throws an `unauthorized` problem that names what is wrong. */
  async verify(headers: Headers, body: Uint8Array, now: number): Promise<void> {
    const header = (name: string): string => {
      const value = headers.get(name);
      if (!value) throw new Problem('unauthorized', `The signature's ${name} header is missing.`);
      return value;
    };
    const offered = header('webhook-signature').split(' ');
    const timestamp = header('webhook-timestamp');
    const expected = await this.#signature(header('webhook-id'), timestamp, body);
    if (!offered.some((signature) => sameSecret(signature, expected))) {
      throw new Problem(
        'unauthorized',
        'The signature is wrong. The RM and the functions need the same HERDWICK_WEBHOOK_SECRET.',
      );
    }
    // Written so that a timestamp that is no number fails too.
    if (!(Math.abs(now - Number(timestamp) * 1000) <= MAX_SKEW_MS)) {
      throw new Problem(
        'unauthorized',
        "The webhook-timestamp is stale, or in the future: it must be epoch seconds, within 5 minutes of the functions' clock.",
      );
    }
  }

  async #signature(id: string, timestamp: string, body: Uint8Array): Promise<string> {
    const prefix = utf8.encode(`${id}.${timestamp}.`);
    const signed = new Uint8Array(prefix.length + body.length);
    signed.set(prefix);
    signed.set(body, prefix.length);
    const hmac = { name: 'HMAC', hash: 'SHA-256' };
    const key = await crypto.subtle.importKey('raw', this.#key, hmac, false, ['sign']);
    return `v1,${encodeBase64(await crypto.subtle.sign(hmac, key, signed))}`;
  }
}

/** Takes the same time wherever the two differ. Web Crypto has no such comparison. */
export function sameSecret(offered: string, expected: string): boolean {
  let difference = offered.length ^ expected.length;
  for (let i = 0; i < expected.length; i++) {
    difference |= offered.charCodeAt(i) ^ expected.charCodeAt(i);
  }
  return difference === 0;
}
