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

/** Ample for the identifier and the password, which come just before the kind. */
const BEFORE_KIND_BYTES = 160;

const SEALED = 'herdwick-sealed-token';
const FAULT = 'herdwick-holder-fault';

/** What a holder says at its first start, which is no cause of its ending. */
export const OWN_WORDS = new RegExp(`${SEALED} \\S*`, 'g');

export const SERVED_FILE = 'token';

/** No secret, as what is served is sealed. It saves the holder from making a certificate. */
export const SERVED_PSK = '68657264';

export interface HolderTerms {
  /** Travels in the holder's credentials, which YARN does not serve. */
  key: Buffer;
  /** It also serves its words on a port, for a sidecar that the NMs' web ports will not let in. */
  listens: boolean;
  /** Nobody asked for it, so a new run goes without if none starts. */
  optional?: boolean;
}

/** Another for each attempt, in case one is taken. */
export function portOf({ key }: HolderTerms, attempt: number): number {
  return FIRST_PORT + ((key.readUInt16BE() + attempt) % PORT_COUNT);
}

/** The NM starts it twice, as holder.sh needs. */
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

/** Undefined if the holder has said nothing yet. Its errors go on from "The holder". */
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

/** The format of `openssl enc`: eight fixed bytes, eight of salt, and the rest. */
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
 * `bytes` start anywhere, and end with the identifier and the password, each after its length, and
 * the length of the kind. An identifier opens with its attempt, and that with its application.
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
