// Hadoop's credentials file. We write version 0 of its format, which every release reads.
import { Frame } from './frames.ts';
import type { Token } from './records.ts';

const MAGIC = Buffer.from('HDTS');
const VERSION = { writable: 0, protobuf: 1 };

/** What a credentials file holds: tokens and secrets, each by its alias. */
export interface Credentials {
  tokens: Map<string, Token>;
  secrets: Map<string, Buffer>;
}

/** Encodes a credentials file. The last secret's bytes end it. */
export function writeCredentials({ tokens, secrets }: Credentials): Buffer {
  return Buffer.concat([
    MAGIC,
    Buffer.of(VERSION.writable),
    vint(tokens.size),
    ...[...tokens].flatMap(([alias, token]) => [item(alias), writeToken(token)]),
    vint(secrets.size),
    ...[...secrets].flatMap(([alias, secret]) => [item(alias), item(secret)]),
  ]);
}

/**
 * Decodes a file of either version. An error's message is to follow the file's name, and quotes
 * none of the file.
 */
export function readCredentials(file: Buffer): Credentials {
  if (!file.subarray(0, MAGIC.length).equals(MAGIC)) {
    throw new Error("is not in Hadoop's token format, which starts with HDTS");
  }
  const reader = new Reader(file.subarray(MAGIC.length));
  const version = reader.vint();
  if (version === VERSION.protobuf) return readProtobuf(file.subarray(MAGIC.length + 1));
  if (version !== VERSION.writable) throw new Error(`has the unknown format version ${version}`);
  return {
    tokens: reader.entries(() => reader.token()),
    secrets: reader.entries(() => reader.item()),
  };
}

/** Encodes one token. In base64url, this is its form in REST calls. */
export function writeToken({ identifier, password, kind, service }: Token): Buffer {
  return Buffer.concat([identifier, password, kind, service].map(item));
}

/** Decodes what `writeToken` makes. */
export function readToken(bytes: Buffer): Token {
  return new Reader(bytes).token();
}

const CUT_SHORT = 'is cut short or damaged';

function readProtobuf(bytes: Buffer): Credentials {
  try {
    const { tokens, secrets } = new Frame(bytes).read<{
      tokens: { alias: string; token: Token }[];
      secrets: { alias: string; secret: Buffer }[];
    }>('Credentials');
    return {
      tokens: new Map(tokens.map(({ alias, token }) => [alias, token])),
      secrets: new Map(secrets.map(({ alias, secret }) => [alias, secret])),
    };
  } catch {
    throw new Error(CUT_SHORT);
  }
}

function item(value: string | Buffer): Buffer {
  const bytes = Buffer.from(value);
  return Buffer.concat([vint(bytes.length), bytes]);
}

/**
 * Encodes Hadoop's variable-length integer. Above 127, a first byte of 0x8f, 0x8e, … announces 1,
 * 2, … big-endian bytes.
 */
function vint(value: number): Buffer {
  if (value <= 127) return Buffer.of(value);
  const bytes: number[] = [];
  for (let rest = value; rest > 0; rest >>>= 8) bytes.unshift(rest & 0xff);
  return Buffer.of(0x90 - bytes.length, ...bytes);
}

class Reader {
  constructor(private rest: Buffer) {}

  vint(): number {
    const first = this.#take(1).readUInt8();
    if (first <= 127) return first;
    const length = 0x90 - first;
    if (length < 1 || length > 4) throw new Error(CUT_SHORT);
    return this.#take(length).readUIntBE(0, length);
  }

  item(): Buffer {
    return this.#take(this.vint());
  }

  token(): Token {
    const [identifier, password] = [this.item(), this.item()];
    return { identifier, password, kind: this.item().toString(), service: this.item().toString() };
  }

  entries<T>(value: () => T): Map<string, T> {
    const entries = new Map<string, T>();
    for (let left = this.vint(); left > 0; left--) entries.set(this.item().toString(), value());
    return entries;
  }

  #take(length: number): Buffer {
    if (length > this.rest.length) throw new Error(CUT_SHORT);
    const taken = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return taken;
  }
}
