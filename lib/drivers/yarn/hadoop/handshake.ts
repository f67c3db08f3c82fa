// Hadoop's SASL exchange, which logs a connection in with a token. It does no I/O.
import { answerChallenge, Mismatch, type Answer, type Protection } from './digest-md5.ts';
import type { Token } from './records.ts';

/** Hadoop's numbers for the states of an exchange. */
export const SASL = { success: 0, negotiate: 1, initiate: 2, challenge: 3, response: 4, wrap: 5 };

/** A message from the server. Its first has `auths`, the logins that it offers. */
export interface SaslMessage {
  state: number;
  token: Buffer;
  auths: {
    method: string;
    mechanism: string;
    protocol: string;
    serverId: string;
    challenge: Buffer;
  }[];
}

/** Either our next message, or the end of the login, with the layer that protects what follows. */
export type SaslStep = { send: object } | { layer: Answer['layer'] };

/** One way to log a connection in. Each connection needs its own. */
export interface Exchange {
  /** Takes the server's next message, and returns ours, or the outcome. */
  step(message: SaslMessage): SaslStep | Promise<SaslStep>;
}

/** Logs in with a token, by DIGEST-MD5, and checks that the server knows the token too. */
export class Handshake implements Exchange {
  #answer?: Answer;

  constructor(
    private readonly token: Token,
    private readonly protection: Protection[],
  ) {}

  step({ state, token, auths }: SaslMessage): SaslStep {
    if (state === SASL.negotiate && !this.#answer) return { send: this.#initiate(auths) };
    if (state !== SASL.success) throw new Error(`SASL state ${state} came out of turn`);
    if (!this.#answer) throw new Mismatch(TAKES_NO_TOKENS);
    if (token.toString() !== this.#answer.proof) throw new Error('it does not know our token');
    return { layer: this.#answer.layer };
  }

  #initiate(auths: SaslMessage['auths']): object {
    const offers = auths.filter(({ method }) => method === 'TOKEN');
    if (offers.length === 0) throw new Mismatch(TAKES_NO_TOKENS);
    const offer = offers.find(({ mechanism }) => mechanism === 'DIGEST-MD5');
    if (!offer) {
      throw new Mismatch(
        `checks tokens with ${offers.map(({ mechanism }) => mechanism).join(' or ')}, and ` +
          'Herdwick speaks only DIGEST-MD5. See hadoop.security.sasl.mechanism on the cluster.',
      );
    }
    // The server compares the entry with its own, so even its empty strings must go back.
    const { challenge, ...auth } = offer;
    const uri = `${auth.protocol}/${auth.serverId}`;
    this.#answer = answerChallenge(challenge.toString(), uri, this.token, this.protection);
    return { state: SASL.initiate, token: this.#answer.response, auths: [auth] };
  }
}

/** YARN's scheduler and container ports demand a token even with security off. */
const TAKES_NO_TOKENS = 'takes no tokens, so this must be the port of some other service.';
