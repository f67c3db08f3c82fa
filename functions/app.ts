import { Hono, type Context, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { Problem } from '../lib/protocol/problem.ts';
import { MAX_WEBHOOK_BYTES } from '../lib/protocol/rm.ts';
import { sameSecret, Signer } from '../lib/protocol/signing.ts';
import { MAX_SPEC_BYTES } from '../lib/spec/limits.ts';
import type { Store } from '../lib/store/store.ts';
import { check, parseJson } from './body.ts';
import { openApi } from './openapi.ts';
import { checkAppName, type Route } from './route.ts';
import { logRoute } from './routes/logs.ts';
import { orderRoutes } from './routes/orders.ts';
import { rmRoutes } from './routes/rm.ts';
import { specRoutes } from './routes/specs.ts';
import { viewRoutes } from './routes/views.ts';

const ROUTES = [...specRoutes, ...viewRoutes, logRoute, ...orderRoutes, ...rmRoutes];

export interface AppOptions {
  store(c: Context): Store;
  token: string;
  webhookSecret: string;
  /** Takes errors that are bugs. The caller is told only that there was one. */
  report(error: unknown): void;
}

/** The functions, for any platform. */
export function createApp({ store: storeFor, token, webhookSecret, report }: AppOptions): Hono {
  if (!token.trim()) throw new Error('HERDWICK_TOKEN must be set: this API starts programs.');
  const signer = new Signer(webhookSecret);
  const hono = new Hono();

  hono.get('/healthz', (c) => c.json({ ok: true }));
  let description: object | undefined;
  hono.get('/openapi.json', (c) => c.json((description ??= openApi(ROUTES))));

  const handle = async (route: Route, c: Context): Promise<Response> => {
    const store = storeFor(c);
    const bytes = route.body && new Uint8Array(await c.req.arrayBuffer());
    if (route.signed)
      await signer.verify(c.req.raw.headers, bytes ?? new Uint8Array(), store.clock.now());
    const name = c.req.param('app');
    const app =
      name === undefined
        ? ''
        : checkAppName(name, route.method === 'put' ? 'invalid-spec' : 'not-found');
    const query = route.query && check(route.query, c.req.query(), 'query');
    const body = route.body && bytes && check(route.body, parseJson(bytes), 'body');
    const reply = await route.handle({ c, store, app, query, body });
    return route.reply ? c.json(reply as object) : c.body(null, 204);
  };
  const mount = (route: Route): void => {
    const path = route.path.replaceAll(/{(\w+)}/g, ':$1');
    const limit = limitTo(route.signed ? MAX_WEBHOOK_BYTES : MAX_SPEC_BYTES);
    hono.on(route.method, path, limit, (c) => handle(route, c));
  };

  ROUTES.filter((route) => route.signed).forEach(mount);
  // All that follows needs the token, so a route that is added later cannot be left open.
  hono.use(requireToken(token.trim()));
  ROUTES.filter((route) => !route.signed).forEach(mount);

  hono.notFound((c) => {
    const detail = `There is no route ${c.req.method} ${c.req.path}. See /openapi.json.`;
    return render(c, new Problem('not-found', detail));
  });
  hono.onError((error, c) => {
    if (error instanceof Problem) return render(c, error);
    // A caller that hangs up half-way through its body is no bug.
    if (!c.req.raw.signal.aborted) report(error);
    return render(c, new Problem('internal', "Something went wrong. See the server's log."));
  });
  return hono;
}

function requireToken(token: string): MiddlewareHandler {
  return (c, next) => {
    const offered = /^Bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
    if (offered !== undefined && sameSecret(offered, token)) return next();
    c.header('WWW-Authenticate', 'Bearer');
    const what = offered ? 'The token is wrong' : 'There is no token';
    throw new Problem(
      'unauthorized',
      `${what}. Send the server's HERDWICK_TOKEN as "Authorization: Bearer <token>".`,
    );
  };
}

function limitTo(maxSize: number): MiddlewareHandler {
  const onError = (): never => {
    throw new Problem('too-large', `The body is over this route's limit of ${maxSize} bytes.`);
  };
  return bodyLimit({ maxSize, onError });
}

function render(c: Context, problem: Problem): Response {
  const body = { ...problem.toJSON(), instance: c.req.path };
  if (problem.kind === 'unavailable') c.header('Retry-After', '1');
  c.header('Content-Type', 'application/problem+json');
  return c.body(JSON.stringify(body), body.status as 400);
}
