// The client's side of DIGEST-MD5 (RFC 2831), with a Hadoop token as name and password.
import { createCipheriv, randomBytes } from 'node:crypto';
import { CIPHER, md5, Unwrapper, Wrapper } from './protection.ts';
import type { Token } from './records.ts';

/** The values of `hadoop.rpc.protection`, weakest first, and what SASL calls them. */
const QOPS = { authentication: 'auth', integrity: 'auth-int', privacy: 'auth-conf' };
/** How much of a connection is protected: only its login, or also against changes, or reading. */
export type Protection = keyof typeof QOPS;
/** All levels of protection, weakest first. */
export const PROTECTIONS = Object.keys(QOPS) as Protection[];

/** The two sides have no way to authenticate in common. The message follows the server's name. */
export class Mismatch extends Error {}

/** Our reply to a challenge, and what follows from it. */
export interface Answer {
  response: Buffer;
  /** What a server that knows the token's password replies. */
  proof: string;
  /** What all later bytes go through, if the protection is more than authentication. */
  layer?: { wrapper: Wrapper; unwrapper: Unwrapper };
}

/** Answers a server's challenge. It throws `Mismatch` if they share no protection or cipher. */
export function answerChallenge(
  challenge: string,
  uri: string,
  token: Pick<Token, 'identifier' | 'password'>,
  wanted: Protection[],
  cnonce = randomBytes(18).toString('base64'),
): Answer {
  const fields = parseDirectives(challenge);
  const { realm = '', nonce, qop: offered = 'auth', cipher = '' } = Object.fromEntries(fields);
  if (nonce === undefined) throw new Error('its challenge has no nonce');
  const protection = choose(wanted, list(offered));
  const qop = QOPS[protection];
  const encrypt = protection === 'privacy';

  needAlgorithm('MD5', () => md5());
  if (encrypt) {
    needAlgorithm('3DES', () => createCipheriv(CIPHER, randomBytes(16), randomBytes(8)));
    if (!list(cipher).includes('3des')) {
      throw new Mismatch(`offers the ciphers "${cipher}" for privacy, and Herdwick needs 3des.`);
    }
  }

  const user = token.identifier.toString('base64');
  const key = md5(
    md5(`${user}:${realm}:${token.password.toString('base64')}`),
    `:${nonce}:${cnonce}`,
  );
  const digest = (method: string): string => {
    const a2 = md5(`${method}:${uri}`, qop === 'auth' ? '' : `:${'0'.repeat(32)}`).toString('hex');
    return md5(`${key.toString('hex')}:${nonce}:00000001:${cnonce}:${qop}:${a2}`).toString('hex');
  };
  const response = [
    'charset=utf-8',
    `username=${quote(user)}`,
    `realm=${quote(realm)}`,
    `nonce=${quote(nonce)}`,
    'nc=00000001',
    `cnonce=${quote(cnonce)}`,
    `digest-uri=${quote(uri)}`,
    'maxbuf=65536',
    `response=${digest('AUTHENTICATE')}`,
    `qop=${qop}`,
    ...(encrypt ? ['cipher="3des"'] : []),
  ];
  return {
    response: Buffer.from(response.join(',')),
    proof: `rspauth=${digest('')}`,
    ...(qop !== 'auth' && {
      layer: {
        wrapper: new Wrapper(key, 'client-to-server', encrypt),
        unwrapper: new Unwrapper(key, 'server-to-client', encrypt),
      },
    }),
  };
}

/**
 * Picks a level that the server offers. More than the settings ask for does no harm, so only less
 * is refused.
 */
function choose(wanted: Protection[], qops: string[]): Protection {
  const offered = PROTECTIONS.filter((level) => qops.includes(QOPS[level]));
  const strongEnough = PROTECTIONS.slice(PROTECTIONS.findIndex((level) => wanted.includes(level)));
  const chosen = [...wanted, ...strongEnough].find((level) => offered.includes(level));
  if (chosen) return chosen;
  throw new Mismatch(
    `offers only ${offered.join(' or ') || 'unknown protection'}, but hadoop.rpc.protection ` +
      `asks for ${wanted.join(' or ')}. Use the cluster's own core-site.xml.`,
  );
}

function needAlgorithm(name: string, attempt: () => unknown): void {
  try {
    attempt();
  } catch {
    throw new Mismatch(
      `needs ${name}, which this Node.js does not allow. Run the sidecar on one that is not in ` +
        'FIPS mode.',
    );
  }
}

function parseDirectives(text: string): [string, string][] {
  return [...text.matchAll(/([\w-]{1,32})=(?:"((?:[^"\\]|\\.)*)"|([^,]*))/g)].map(
    ([, name = '', quoted, bare = '']) => [name, quoted?.replace(/\\(.)/g, '$1') ?? bare],
  );
}

const list = (text: string): string[] => text.split(',').map((item) => item.trim());
const quote = (text: string): string => `"${text.replace(/["\\]/g, '\\$&')}"`;
