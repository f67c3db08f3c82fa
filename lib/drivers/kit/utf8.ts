// Keeps a cut in UTF-8 text from falling inside a character.
const MAX_CONTINUATION_BYTES = 3;

const continues = (byte = 0): boolean => (byte & 0xc0) === 0x80;

/** Drops the rest of a character that began before these bytes. */
export function fromWholeCharacter(bytes: Buffer): Buffer {
  let start = 0;
  while (start < MAX_CONTINUATION_BYTES && continues(bytes[start])) start++;
  return bytes.subarray(start);
}

/** Drops a last character whose remaining bytes are yet to come. */
export function toWholeCharacter(bytes: Buffer): Buffer {
  for (let have = 1; have <= MAX_CONTINUATION_BYTES; have++) {
    const byte = bytes.at(-have) ?? 0;
    if (continues(byte)) continue;
    const needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
    return have < needed ? bytes.subarray(0, -have) : bytes;
  }
  return bytes;
}
