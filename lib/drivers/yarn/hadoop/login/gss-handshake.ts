// Hadoop's SASL exchange with Kerberos (RFC 4752). The add-on cannot wrap data, so the connection
// that it opens has no protection beyond authentication.
import { Mismatch } from '../digest-md5.ts';
import { SASL, type Exchange, type SaslMessage, type SaslStep } from '../handshake.ts';
import type { Continue, Kerberos, Service } from './kerberos.ts';

/** The bit for "no protection", in the first byte of the server's offer. */
const NO_LAYER = 1;

/** Logs a connection in with a Kerberos ticket, and has the server prove itself too. */
export class GssHandshake implements Exchange {
  #next?: Continue;
  #challenges = 0;

  constructor(
    private readonly kerberos: Kerberos,
    private readonly service: Service,
  ) {}

  async step({ state, token, auths }: SaslMessage): Promise<SaslStep> {
    if (!this.#next) return { send: await this.#initiate(auths) };
    // Only a server that has proved itself may declare success.
    if (state === SASL.success && this.#challenges === 2) return { layer: undefined };
    if (state !== SASL.challenge || ++this.#challenges > 2) {
      throw new Error(`SASL state ${state} came out of turn`);
    }
    const respond = (token: Buffer): SaslStep => ({ send: { state: SASL.response, token } });
    if (this.#challenges === 1) return respond(await this.#next('step', token));

    const layers = await this.#next('unwrap', token);
    if (layers.length !== 4) throw new Error('its offer of protection is malformed');
    const choice = Buffer.of(NO_LAYER, ...layers.subarray(1));
    if (layers.readUInt8() & NO_LAYER) return respond(await this.#next('wrap', choice));
    throw new Mismatch(
      "demands more than hadoop.rpc.protection says here. Use the cluster's own core-site.xml.",
    );
  }

  async #initiate(auths: SaslMessage['auths']): Promise<object> {
    const offer = auths.find(({ method }) => method === 'KERBEROS');
    if (!offer) throw new Mismatch("does not use Kerberos. Use the cluster's own core-site.xml.");
    // The service is from our settings: a server that could name itself could be anyone.
    const { token, next } = await this.kerberos.begin(this.service);
    this.#next = next;
    const { method, mechanism, protocol, serverId } = offer;
    return { state: SASL.initiate, token, auths: [{ method, mechanism, protocol, serverId }] };
  }
}
