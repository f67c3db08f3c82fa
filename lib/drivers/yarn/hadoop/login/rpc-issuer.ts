// Delegation tokens from the RM's client port, for clusters whose web ports have no SPNEGO.
import type { Channel } from '../channel.ts';
import type { HadoopConfig } from '../config.ts';
import type { Server } from '../connection.ts';
import { LoginRefused, Unreachable } from '../errors.ts';
import { askEach } from '../failover.ts';
import type { Exchange } from '../handshake.ts';
import type { Token } from '../records.ts';
import { adviseOnRefusal } from './advice.ts';
import { GssHandshake } from './gss-handshake.ts';
import type { Issuer } from './issuer.ts';
import type { Kerberos, Service } from './kerberos.ts';

const RM_PRINCIPAL = 'yarn.resourcemanager.principal';

/** Asks for tokens over a connection that Kerberos logs in, and closes it after each. */
export class RpcIssuer implements Issuer {
  constructor(
    private readonly kerberos: Kerberos,
    private readonly config: HadoopConfig,
    private readonly rms: Server[],
    private readonly connect: (rm: Server, exchange: () => Exchange) => Channel,
  ) {}

  issue(): Promise<{ token: Token; expiresAt: number }> {
    return this.#ask(async (channel, renewer) => {
      const read = (reply: { token: Token }): Token => reply.token;
      const token = await channel.call('getDelegationToken', { renewer }, read);
      // Only a renewal tells when it expires.
      return { token, expiresAt: await renew(channel, token) };
    });
  }

  renew(token: Token): Promise<number> {
    return this.#ask((channel) => renew(channel, token));
  }

  #ask<T>(work: (channel: Channel, principal: string) => Promise<T>): Promise<T> {
    return askEach(this.rms, async (rm) => {
      const service = this.#serviceOf(rm);
      // This comes before connecting, so that a silent KDC is not taken for a silent RM.
      const { principal } = await this.kerberos.prove(service);
      const channel = this.connect(rm, () => new GssHandshake(this.kerberos, service));
      try {
        return await work(channel, principal);
      } catch (error) {
        if (!(error instanceof LoginRefused)) throw error;
        const name = `${service.name}/${service.host} (${RM_PRINCIPAL})`;
        throw new Unreachable(adviseOnRefusal(error.detail, `The ${rm.name}`, name), false);
      } finally {
        channel.close();
      }
    });
  }

  #serviceOf(rm: Server): Service {
    const [, name, host] = /^([^/@]+)\/([^/@]+)/.exec(this.config.get(RM_PRINCIPAL) ?? '') ?? [];
    if (name && host) return { name, host: host === '_HOST' ? rm.host : host };
    throw this.config.invalid(RM_PRINCIPAL, "must name the RM's principal, as rm/_HOST@REALM does");
  }
}

function renew(channel: Channel, token: Token): Promise<number> {
  const read = ({ expiresAt }: { expiresAt: string }): number => Number(expiresAt);
  return channel.call('renewDelegationToken', { token }, read);
}
