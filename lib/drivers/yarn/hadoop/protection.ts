// The integrity and privacy layers of DIGEST-MD5 (RFC 2831, 2.3 and 2.4).
import { createCipheriv, createDecipheriv, createHash, createHmac } from 'node:crypto';
import { timingSafeEqual, type Cipher, type Decipher } from 'node:crypto';

/** Two-key triple DES: the only cipher that both the JDK offers and OpenSSL 3 still allows. */
export const CIPHER = 'des-ede-cbc';
const BLOCK_BYTES = 8;
const MAC_BYTES = 10;
const TRAILER_BYTES = 6;
/** A server takes 65,536 bytes at once, less the most that wrapping adds. */
const PIECE_BYTES = 65_510;

type Direction = 'client-to-server' | 'server-to-client';

/** Returns the MD5 digest of the parts, one after another. */
export function md5(...parts: (Buffer | string)[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash('md5')).digest();
}

/** Wraps what one side sends. Pieces must go out in the order in which they are returned. */
export class Wrapper {
  readonly #signer: Signer;
  readonly #cipher?: Cipher;

  constructor(sessionKey: Buffer, direction: Direction, encrypt: boolean) {
    this.#signer = new Signer(sessionKey, direction);
    if (!encrypt) return;
    this.#cipher = createCipheriv(CIPHER, ...sealingKey(sessionKey, direction));
    this.#cipher.setAutoPadding(false);
  }

  wrap(stream: Buffer): Buffer[] {
    const pieces: Buffer[] = [];
    for (let start = 0; start < stream.length; start += PIECE_BYTES) {
      const data = stream.subarray(start, start + PIECE_BYTES);
      const { mac, trailer } = this.#signer.next(data);
      const pad = this.#cipher ? BLOCK_BYTES - ((data.length + MAC_BYTES) % BLOCK_BYTES) : 0;
      const body = Buffer.concat([data, Buffer.alloc(pad, pad), mac]);
      pieces.push(Buffer.concat([this.#cipher?.update(body) ?? body, trailer]));
    }
    return pieces;
  }
}

/** Checks and unwraps what one side receives. It must be given every piece, in order. */
export class Unwrapper {
  readonly #signer: Signer;
  readonly #decipher?: Decipher;

  constructor(sessionKey: Buffer, direction: Direction, encrypted: boolean) {
    this.#signer = new Signer(sessionKey, direction);
    if (!encrypted) return;
    this.#decipher = createDecipheriv(CIPHER, ...sealingKey(sessionKey, direction));
    this.#decipher.setAutoPadding(false);
  }

  /** Returns a piece's data. It throws if the piece was changed, repeated or reordered. */
  unwrap(piece: Buffer): Buffer {
    const sealed = piece.subarray(0, -TRAILER_BYTES);
    const body = this.#decipher?.update(sealed) ?? sealed;
    const padded = body.subarray(0, -MAC_BYTES);
    const pad = this.#decipher ? (padded.at(-1) ?? 0) : 0;
    const data = padded.subarray(0, Math.max(padded.length - pad, 0));

    const { mac, trailer } = this.#signer.next(data);
    const expected = Buffer.concat([mac, trailer]);
    const found = Buffer.concat([body.subarray(-MAC_BYTES), piece.subarray(-TRAILER_BYTES)]);
    if (found.length !== expected.length || !timingSafeEqual(found, expected)) {
      throw new Error('a message failed its integrity check');
    }
    return data;
  }
}

class Signer {
  readonly #key: Buffer;
  #sequence = 0;

  constructor(sessionKey: Buffer, direction: Direction) {
    this.#key = md5(sessionKey, `Digest session key to ${direction} signing key magic constant`);
  }

  next(data: Buffer): { mac: Buffer; trailer: Buffer } {
    const trailer = Buffer.from([0, 1, 0, 0, 0, 0]);
    trailer.writeUInt32BE(this.#sequence++ >>> 0, 2);
    const digest = createHmac('md5', this.#key).update(trailer.subarray(2)).update(data).digest();
    return { mac: digest.subarray(0, MAC_BYTES), trailer };
  }
}

function sealingKey(sessionKey: Buffer, direction: Direction): [key: Buffer, iv: Buffer] {
  const digest = md5(sessionKey, `Digest H(A1) to ${direction} sealing key magic constant`);
  // DES takes seven bits of key in each byte, above a parity bit that nothing checks.
  const bits = BigInt(`0x${digest.toString('hex', 0, 14)}`);
  const key = Array.from({ length: 16 }, (_, at) => Number((bits >> BigInt(105 - 7 * at)) & 127n));
  return [Buffer.from(key.map((seven) => seven << 1)), digest.subarray(-BLOCK_BYTES)];
}
