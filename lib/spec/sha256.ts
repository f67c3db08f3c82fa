/**
 * SHA-256, as FIPS 180-4 defines it. A spec is read synchronously on every platform, and the one
 * digest that they all have, Web Crypto's, returns a promise.
 */

const BLOCK_BYTES = 64;

const PRIMES: number[] = [];
for (let number = 2; PRIMES.length < 64; number++) {
  if (PRIMES.every((prime) => number % prime !== 0)) PRIMES.push(number);
}

const fractionBits = (root: number): number => (root % 1) * 2 ** 32;
const INITIAL = Uint32Array.from(PRIMES.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));
const ROUNDS = Uint32Array.from(PRIMES, (prime) => fractionBits(Math.cbrt(prime)));

const rotate = (word: number, bits: number): number => (word >>> bits) | (word << (32 - bits));

/** In lower-case hexadecimal. */
export function sha256(bytes: Uint8Array): string {
  const padded = new Uint8Array(Math.ceil((bytes.length + 9) / BLOCK_BYTES) * BLOCK_BYTES);
  padded.set(bytes);
  padded[bytes.length] = 0x80;
  new DataView(padded.buffer).setBigUint64(padded.length - 8, BigInt(bytes.length * 8));
  let hash = INITIAL;
  for (let at = 0; at < padded.length; at += BLOCK_BYTES) {
    hash = compress(hash, new DataView(padded.buffer, at, BLOCK_BYTES));
  }
  return Array.from(hash, (word) => word.toString(16).padStart(8, '0')).join('');
}

function compress(hash: Uint32Array, block: DataView): Uint32Array<ArrayBuffer> {
  const schedule = new Uint32Array(ROUNDS.length);
  const word = (at: number): number => schedule[at] ?? 0;
  let [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0] = hash;
  ROUNDS.forEach((constant, round) => {
    if (round < 16) schedule[round] = block.getUint32(4 * round);
    else {
      const [far, near] = [word(round - 15), word(round - 2)];
      const mixedFar = rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3);
      const mixedNear = rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10);
      schedule[round] = word(round - 16) + mixedFar + word(round - 7) + mixedNear;
    }
    const choice = (e & f) ^ (~e & g);
    const majority = (a & b) ^ (a & c) ^ (b & c);
    const low =
      h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + constant + word(round);
    const high = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
    [a, b, c, d, e, f, g, h] = [(low + high) | 0, a, b, c, (d + low) | 0, e, f, g];
  });
  return Uint32Array.from([a, b, c, d, e, f, g, h], (sum, at) => sum + (hash[at] ?? 0));
}
