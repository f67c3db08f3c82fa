// Signs and verifies webhooks as Standard Webhooks specifies, and derives secrets from secrets.
import { hmac } from '@noble/hashes/hmac.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, concatBytes } from '@noble/hashes/utils.js';
import { decodeBase64, encodeBase64 } from 'hono/utils/encode';
import { Problem } from './problem.ts';

const SECRET_PREFIX = 'whsec_';
const MIN_SECRET_BYTES = 16;

/**
 * How far a timestamp may be from the clock. It is what the specification's own verifier allows.
 */
export const MAX_SKEW_MS = 5 * 60_000;

/**
 * The message that refuses a good signature for its timestamp. By these words a sidecar tells a
 * wrong clock from a wrong secret.
 */
export const SKEWED =
  "The webhook-timestamp is stale, or in the future: it must be epoch seconds, within 5 minutes of the functions' clock.";

/**
 * The header that names the cluster whose own secret signed a call, so that the functions need not
 * try every cluster's.
 */
export const CLUSTER_HEADER = 'herdwick-cluster';

const ID_BYTES = 6;

/**
 * The largest input that is hashed without Web Crypto. On Node, Web Crypto hands its work to
 * another thread, which costs more than hashing this much.
 */
const MAX_SHORT_BYTES = 4096;

const utf8 = new TextEncoder();

/** Makes a random webhook secret of 256 bits. */
export function newWebhookSecret(): string {
  return SECRET_PREFIX + encodeBase64(crypto.getRandomValues(new Uint8Array(32)).buffer);
}

/**
 * Splits HERDWICK_WEBHOOK_SECRET into the current secret and any previous ones, which follow it
 * after commas. It throws if one is malformed.
 */
export function splitSecrets(text: string): string[] {
  const secrets = [...new Set(text.split(',').map((secret) => secret.trim()))];
  for (const secret of secrets) new Signer(secret);
  return secrets;
}

/** One webhook secret, which signs bodies, checks signatures and derives other secrets. */
export class Signer {
  readonly #key: Uint8Array<ArrayBuffer>;
  #id?: string;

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

  /**
   * Whether this secret signed the body. A missing header, or a good signature with a timestamp too
   * far off, throws an `unauthorized` problem.
   */
  async signed(headers: Headers, body: Uint8Array, now: number): Promise<boolean> {
    const header = (name: string): string => {
      const value = headers.get(name);
      if (!value) throw new Problem('unauthorized', `The signature's ${name} header is missing.`);
      return value;
    };
    const offered = header('webhook-signature').split(' ');
    const timestamp = header('webhook-timestamp');
    const expected = await this.#signature(header('webhook-id'), timestamp, body);
    if (!offered.some((signature) => sameSecret(signature, expected))) return false;
    // Written so that a timestamp that is no number fails too.
    if (!(Math.abs(now - Number(timestamp) * 1000) <= MAX_SKEW_MS)) {
      throw new Problem('unauthorized', SKEWED);
    }
    return true;
  }

  /** Names the secret, and gives nothing of it away. */
  async id(): Promise<string> {
    if (this.#id) return this.#id;
    const bytes = new Uint8Array(await this.#mac(utf8.encode('herdwick id')), 0, ID_BYTES);
    return (this.#id = bytesToHex(bytes));
  }

  /**
   * Derives another secret for a purpose. With no dot in `purpose`, the result can never be a
   * signature that this secret made.
   */
  async derive(purpose: string): Promise<string> {
    return SECRET_PREFIX + encodeBase64(await this.#mac(utf8.encode(`herdwick ${purpose}`)));
  }

  async #signature(id: string, timestamp: string, body: Uint8Array): Promise<string> {
    const signed = concatBytes(utf8.encode(`${id}.${timestamp}.`), body);
    return `v1,${encodeBase64(await this.#mac(signed))}`;
  }

  async #mac(bytes: Uint8Array<ArrayBuffer>): Promise<ArrayBuffer> {
    if (bytes.length <= MAX_SHORT_BYTES) return hmac(sha256, this.#key, bytes).slice().buffer;
    const algorithm = { name: 'HMAC', hash: 'SHA-256' };
    const key = await crypto.subtle.importKey('raw', this.#key, algorithm, false, ['sign']);
    return crypto.subtle.sign(algorithm, key, bytes);
  }
}

/**
 * Whether two secrets are equal. It takes the same time wherever they differ, so that timing gives
 * nothing away. Web Crypto has no such comparison.
 */
export function sameSecret(offered: string, expected: string): boolean {
  let difference = offered.length ^ expected.length;
  for (let i = 0; i < expected.length; i++) {
    difference |= offered.charCodeAt(i) ^ expected.charCodeAt(i);
  }
  return difference === 0;
}
