// A checkpoint holds the RM's tokens, with which anyone could run commands as the app's user. So the
// store sees only base64url of a format byte, a nonce, AES-256-GCM ciphertext and its tag.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { RunRef } from '../../protocol/rm.ts';
import { deriveKeys } from './keys.ts';

const CIPHER = 'aes-256-gcm';
const FORMAT = 1;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Authenticated with the text, so that an entry cannot be moved to another key or run. */
const placeOf = ({ app, run }: RunRef, key: string): Buffer =>
  Buffer.from(JSON.stringify([FORMAT, app, run, key]));

/** The cipher of checkpoints. It seals under the current webhook secret, and opens under any. */
export class Seal {
  readonly #keys: Buffer[];

  constructor(secrets: string) {
    this.#keys = deriveKeys(secrets, 'checkpoint');
  }

  close(run: RunRef, key: string, text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#keys[0]!, nonce).setAAD(placeOf(run, key));
    const parts = [Buffer.of(FORMAT), nonce, cipher.update(text), cipher.final()];
    return Buffer.concat([...parts, cipher.getAuthTag()]).toString('base64url');
  }

  /**
   * Returns an entry's text, or nothing if it was sealed under another secret or has been altered.
   */
  open(run: RunRef, key: string, sealed: string): { text: string; outdated: boolean } | undefined {
    const bytes = Buffer.from(sealed, 'base64url').subarray(1);
    for (const [age, each] of this.#keys.entries()) {
      const text = decrypt(each, placeOf(run, key), bytes);
      if (text !== undefined) return { text, outdated: age > 0 };
    }
    return undefined;
  }
}

function decrypt(key: Buffer, place: Buffer, bytes: Buffer): string | undefined {
  try {
    const nonce = bytes.subarray(0, NONCE_BYTES);
    const cipher = createDecipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES });
    cipher.setAAD(place).setAuthTag(bytes.subarray(-TAG_BYTES));
    const text = cipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
    return Buffer.concat([text, cipher.final()]).toString();
  } catch {
    return undefined;
  }
}
