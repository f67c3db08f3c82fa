// Hadoop's credentials file, in version 0 of its format, which every release reads.

const MAGIC = Buffer.from('HDTS\0');

/** A file with no tokens and one secret, whose bytes come last. */
export function credentialsWith(name: string, secret: Buffer): Buffer {
  const [tokens, secrets] = [vint(0), vint(1)];
  const alias = Buffer.from(name);
  const entry = [vint(alias.length), alias, vint(secret.length), secret];
  return Buffer.concat([MAGIC, tokens, secrets, ...entry]);
}

/** Above 127, a first byte of 0x8f, 0x8e, … announces 1, 2, … big-endian bytes. */
function vint(value: number): Buffer {
  if (value <= 127) return Buffer.of(value);
  const bytes: number[] = [];
  for (let rest = value; rest > 0; rest >>>= 8) bytes.unshift(rest & 0xff);
  return Buffer.of(0x90 - bytes.length, ...bytes);
}
