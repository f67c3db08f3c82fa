// What a holder runs, and how its token is got out of what it says.
import { createDecipheriv, pbkdf2Sync } from 'node:crypto';
import { FIRST_PORT, PORT_COUNT } from '../../kit/port-range.ts';
import { assignments } from '../../supervisor/script.ts';
import { shellSource } from '../../supervisor/source.ts';
import type { Credentials } from '../hadoop/credentials.ts';
import type { Launch, Token } from '../hadoop/records.ts';
import { scriptLaunch } from '../node/launch.ts';

const HOLDER = shellSource(new URL('./holder.sh', import.meta.url));

const KIND = 'YARN_AM_RM_TOKEN';

/**
 * How much of its credentials a holder passes out. This is ample for the token's identifier and
 * password, which come just before its kind.
 */
const BEFORE_KIND_BYTES = 160;

const SEALED = 'herdwick-sealed-token';
const FAULT = 'herdwick-holder-fault';

/** Matches what a holder says at its first start, which is no cause of its ending. */
export const OWN_WORDS = new RegExp(`${SEALED} \\S*`, 'g');

/** The path at which a holder that listens serves its words. */
export const SERVED_FILE = 'token';

/**
 * The TLS key of that port. It is no secret, as what is served is sealed, and only saves the holder
 * from making a certificate.
 */
export const SERVED_PSK = '68657264';

/** The settings of one run's holders, which its checkpoint keeps. */
export interface HolderTerms {
  /**
   * The key that seals the token. It travels in the holder's credentials, which YARN does not
   * serve.
   */
  key: Buffer;
  /**
   * Whether it also serves its words on a port, for a sidecar that the NMs' web ports will not let
   * in.
   */
  listens: boolean;
  /** Whether nobody asked for a holder, in which case a new run goes without if none starts. */
  optional?: boolean;
}

/**
 * Returns the port on which an attempt's holder listens. Each has another, in case one is taken.
 */
export function portOf({ key }: HolderTerms, attempt: number): number {
  return FIRST_PORT + ((key.readUInt16BE() + attempt) % PORT_COUNT);
}

/** Returns the launch of a holder. It asks the NM for a second start, which holder.sh needs. */
export function holderLaunch({ key, listens }: HolderTerms, credentials?: Credentials): Launch {
  const settings = {
    key: key.toString('hex'),
    kind: KIND,
    before_kind_bytes: BEFORE_KIND_BYTES,
    sealed: SEALED,
    fault: FAULT,
    listens: listens ? 1 : '',
    served_file: SERVED_FILE,
    psk: SERVED_PSK,
    first_port: FIRST_PORT,
    port_count: PORT_COUNT,
    port_seed: key.readUInt16BE(),
  };
  // The braces make a script that was cut short a syntax error.
  const script = `{\n${assignments(settings)}\n${HOLDER}\n}\n`;
  return { ...scriptLaunch(Buffer.from(script), credentials), retries: 1 };
}

/**
 * Returns the token in a holder's words, or nothing if it has said nothing yet. An error's message
 * is to follow "The holder".
 */
export function tokenIn(words: string, { key }: HolderTerms): Token | undefined {
  const fault = new RegExp(`${FAULT}(.*)`).exec(words)?.[1];
  if (fault !== undefined) {
    throw new Error(
      `could not seal its token (${fault.trim()}). Nodes need OpenSSL 1.1.1 or later.`,
    );
  }
  const sealed = new RegExp(`${SEALED} (\\S+)`).exec(words)?.[1];
  if (!sealed) return undefined;
  const token = lastToken(unseal(Buffer.from(sealed, 'base64'), key));
  if (!token) throw new Error('passed out something that is not its token.');
  return token;
}

/** Decrypts the format of `openssl enc`: eight fixed bytes, eight of salt, and the rest. */
function unseal(sealed: Buffer, key: Buffer): Buffer {
  const derived = pbkdf2Sync(key.toString('hex'), sealed.subarray(8, 16), 1, 48, 'sha256');
  const decipher = createDecipheriv('aes-256-cbc', derived.subarray(0, 32), derived.subarray(32));
  try {
    return Buffer.concat([decipher.update(sealed.subarray(16)), decipher.final()]);
  } catch {
    return Buffer.alloc(0);
  }
}

/**
 * Finds the token at the end of a piece of a credentials file. `bytes` start anywhere, and end with
 * the identifier and the password, each after its length, and the length of the kind. An identifier
 * opens with its attempt, and that with its application.
 */
function lastToken(bytes: Buffer): Token | undefined {
  const FIELD_ONE = 0x0a;
  const end = bytes.length - 1;
  for (let start = 0; start < end; start++) {
    const middle = start + 1 + bytes.readUInt8(start);
    const fits = middle < end && middle + 1 + bytes.readUInt8(middle) === end;
    if (!fits || bytes[start + 1] !== FIELD_ONE || bytes[start + 3] !== FIELD_ONE) continue;
    const [identifier, password] = [
      bytes.subarray(start + 1, middle),
      bytes.subarray(middle + 1, end),
    ];
    return { identifier, password, kind: KIND, service: '' };
  }
  return undefined;
}
