// Delegation tokens from the RM's REST API, under SPNEGO.
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { within } from '../../../../base/clock.ts';
import { readToken, writeToken } from '../credentials.ts';
import { Unreachable } from '../errors.ts';
import { askEach } from '../failover.ts';
import type { Token } from '../records.ts';
import type { WebClient, WebRequest } from '../web-client.ts';
import type { Issuer } from './issuer.ts';

const Renewed = z.object({ 'expiration-time': z.coerce.number() });
const Issued = Renewed.extend({ token: z.string() });

/** The web port never asked for Kerberos, and without it gives no tokens. */
export class NoSpnego extends Error {}

/** Asks the active RM's web port for tokens. */
export class WebIssuer implements Issuer {
  constructor(
    private readonly web: WebClient,
    private readonly urls: string[],
    private readonly deadlineMs: number,
  ) {}

  issue(): Promise<{ token: Token; expiresAt: number }> {
    return this.#post('', { json: (renewer) => ({ renewer }) }, (reply) => {
      const { token, 'expiration-time': expiresAt } = Issued.parse(reply);
      return { token: readToken(Buffer.from(token, 'base64url')), expiresAt };
    });
  }

  renew(token: Token): Promise<number> {
    const headers = { 'Hadoop-YARN-RM-Delegation-Token': writeToken(token).toString('base64url') };
    const read = (reply: unknown): number => Renewed.parse(reply)['expiration-time'];
    return this.#post('/expiration', { headers, json: () => ({}) }, read);
  }

  /** Posts to the active RM. No error quotes a body, since it may hold a token. */
  #post<T>(path: string, request: WebRequest, read: (reply: unknown) => T): Promise<T> {
    return askEach(this.urls, async (origin) => {
      const fault = (what: string): Unreachable =>
        new Unreachable(`The ResourceManager's web port at ${origin} ${what}`, false);
      const url = new URL(`${origin}/ws/v1/cluster/delegation-token${path}`);
      // This is longer than Kerberos's own deadline, whose message says more.
      const { status, body } = await within(this.web.clock, 2 * this.deadlineMs, (signal) =>
        this.web
          .send(url, { ...request, signal })
          .then(async (response) => ({ status: response.statusCode, body: await text(response) }))
          .catch((error: NodeJS.ErrnoException) => {
            if (error instanceof Unreachable) throw error;
            const why = signal.aborted ? 'no answer in time' : (error.code ?? error.message);
            const advice = 'Check that it is running, and yarn.resourcemanager.webapp.address.';
            throw fault(`cannot be reached (${why}), and the login needs it. ${advice}`);
          }),
      );
      if (status === 307) throw fault('is on standby.');
      if ((status === 401 || status === 403) && !this.web.hasNegotiated(url)) throw new NoSpnego();
      if (status !== 200) throw fault(`answered ${status} when asked for a token. See its log.`);
      try {
        return read(JSON.parse(body));
      } catch {
        throw fault('sent something that is not a delegation token.');
      }
    });
  }
}
