// Decides who may call a route: users by a bearer token, and sidecars by a webhook signature.
import type { Context } from 'hono';
import { ADMIN, RM, type Scope } from '../../lib/protocol/access.ts';
import { matchesAny } from '../../lib/protocol/patterns.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { MAX_WEBHOOK_BYTES } from '../../lib/protocol/rm.ts';
import { sameSecret } from '../../lib/protocol/signing.ts';
import { MAX_SPEC_BYTES } from '../../lib/spec/schema/limits.ts';
import type { Store } from '../../lib/store/store.ts';
import { parseJson, readBody, refuseProto, withoutNulls } from '../http/body.ts';
import type { Caller, Route } from '../http/route.ts';
import { Keyring } from './keyring.ts';
import { checkScope } from './scope.ts';
import { findToken, hasExpired } from './tokens.ts';

/** The server's own HERDWICK_TOKEN and HERDWICK_WEBHOOK_SECRET. */
export interface Secrets {
  token: string;
  /** The root secret and, after commas, any previous ones. */
  webhookSecret: string;
}

interface Admission {
  caller: Caller;
  json: unknown;
}

/** The check that every request passes before its route's handler runs. */
export class Gate {
  readonly #token: string;
  readonly #keyring: Keyring;

  constructor({ token, webhookSecret }: Secrets) {
    this.#token = token.trim();
    if (!this.#token) throw new Error('HERDWICK_TOKEN must be set: this API starts programs.');
    this.#keyring = new Keyring(webhookSecret);
  }

  /**
   * Identifies the caller and parses the body, or throws if the caller may not use the route. It
   * reads the body itself, since a signature covers that.
   */
  async admit(route: Route, c: Context, store: Store): Promise<Admission> {
    if (route.access === 'signed') return this.#admitRm(c.req.raw, store);
    if (route.access === 'open') return { caller: { sees: () => false }, json: undefined };
    const confirm = (): Promise<Scope> => this.#scopeOf(c, store);
    const scope = await confirm();
    // The log names a caller that is refused, too.
    c.get('trace').caller = scope.name;
    checkScope(scope, route, c.req.param('app'));
    const json = route.body && (await plainJson(c.req.raw));
    // A sender can delay its body for as long as it likes, so the token is checked again after it.
    if (route.body) await confirm();
    const sees = (app: string): boolean => matchesAny(scope.apps, app);
    const keyring = scope.access === 'admin' ? this.#keyring : undefined;
    return { caller: { name: scope.name, scope, keyring, sees, confirm }, json };
  }

  async #admitRm(request: Request, store: Store): Promise<Admission> {
    const bytes = await readBody(request, MAX_WEBHOOK_BYTES);
    const signatory = await this.#keyring.verify(store, request.headers, bytes);
    const confirm = (): Promise<void> => this.#keyring.confirm(store, signatory);
    const signedAt = Number(request.headers.get('webhook-timestamp')) * 1000;
    // A cluster's secret sees no app here. Only an app's state names its cluster, so the core's
    // `admit` checks that.
    const caller = { name: RM, signatory, signedAt, sees: () => !signatory.cluster, confirm };
    return { caller, json: withoutNulls(parseJson(bytes)) };
  }

  async #scopeOf(c: Context, store: Store): Promise<Scope> {
    const offered = /^Bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '';
    if (sameSecret(offered, this.#token)) return { name: ADMIN, access: 'admin', apps: ['*'] };
    const named = await findToken(store, offered);
    if (named && !hasExpired(named, store.clock.now())) return named;
    c.header('WWW-Authenticate', 'Bearer');
    if (named?.expiresAt) {
      c.get('trace').caller = named.name;
      const when = new Date(named.expiresAt).toISOString();
      throw new Problem('unauthorized', `The token ${named.name} expired at ${when}.`);
    }
    const what = offered ? 'The token is wrong, or has been revoked' : 'There is no token';
    throw new Problem(
      'unauthorized',
      `${what}. Send the server's HERDWICK_TOKEN, or a named token, as "Authorization: Bearer <token>".`,
    );
  }
}

async function plainJson(request: Request): Promise<unknown> {
  const json = parseJson(await readBody(request, MAX_SPEC_BYTES));
  refuseProto(json);
  return json;
}
