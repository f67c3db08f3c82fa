import { Hono, type Context } from 'hono';
import { z } from 'zod';
import { Problem } from '../lib/protocol/problem.ts';
import { MAX_WEBHOOK_BYTES } from '../lib/protocol/rm.ts';
import { sameSecret, Signer } from '../lib/protocol/signing.ts';
import { MAX_SPEC_BYTES } from '../lib/spec/limits.ts';
import type { Store } from '../lib/store/store.ts';
import { check, discardBody, parseJson, readBody, refuseProto, withoutNulls } from './body.ts';
import { checkAppName, type Route } from './route.ts';
import { ROUTES } from './routes/all.ts';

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

  hono.use(async (c, next) => {
    // A status has its spec's ETag, so a cache that revalidated would never see it change.
    c.header('Cache-Control', 'no-store');
    await next();
    if (c.req.method !== 'GET') await discardBody(c.req.raw);
  });

  for (const route of ROUTES) {
    const querySchema = querySchemaOf(route);
    hono.on(route.method, patternOf(route.path), async (c) => {
      if (!route.access) requireToken(c, token.trim());
      const store = storeFor(c);
      const json =
        route.access === 'signed'
          ? await signedJson(c.req.raw, signer, store)
          : route.body && (await plainJson(c.req.raw));
      const app = appOf(route, c);
      const query = querySchema && check(querySchema, c.req.query(), 'query');
      const body = route.body && check(route.body, json, 'body');
      const reply = await route.handle({ c, store, app, query, body });
      return route.reply ? c.json(reply as object) : c.body(null, 204);
    });
  }

  for (const path of new Set(ROUTES.map((route) => route.path))) {
    hono.all(patternOf(path), (c) => {
      const allowed = ROUTES.filter((route) => route.path === path)
        .map(({ method }) => method.toUpperCase())
        .join(', ');
      c.header('Allow', allowed);
      throw new Problem('not-found', `${path} takes ${allowed}, not ${c.req.method}.`);
    });
  }
  hono.notFound((c) => {
    const detail = `There is no route ${c.req.method} ${pathOf(c)}. See /openapi.json.`;
    return render(c, new Problem('not-found', detail));
  });
  hono.onError((error, c) => {
    if (error instanceof Problem) return render(c, error);
    report(error);
    return render(c, new Problem('internal', "Something went wrong. See the server's log."));
  });
  return hono;
}

const patternOf = (path: string): string => path.replaceAll(/{(\w+)}/g, ':$1');

/** As it was sent. Hono's own is decoded, and then no longer a URI reference. */
const pathOf = (c: Context): string => new URL(c.req.url).pathname;

function requireToken(c: Context, token: string): void {
  const offered = /^Bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
  if (offered !== undefined && sameSecret(offered, token)) return;
  c.header('WWW-Authenticate', 'Bearer');
  const what = offered ? 'The token is wrong' : 'There is no token';
  throw new Problem(
    'unauthorized',
    `${what}. Send the server's HERDWICK_TOKEN as "Authorization: Bearer <token>".`,
  );
}

async function signedJson(request: Request, signer: Signer, { clock }: Store): Promise<unknown> {
  const bytes = await readBody(request, MAX_WEBHOOK_BYTES);
  await signer.verify(request.headers, bytes, clock.now());
  return withoutNulls(parseJson(bytes));
}

async function plainJson(request: Request): Promise<unknown> {
  const json = parseJson(await readBody(request, MAX_SPEC_BYTES));
  refuseProto(json);
  return json;
}

function appOf(route: Route, c: Context): string {
  const name = c.req.param('app');
  if (name === undefined) return '';
  return checkAppName(name, route.method === 'put' ? 'invalid-spec' : 'not-found');
}

/** Strict for a user's change, so that a DELETE with ?dryRun=true is refused, not carried out. */
function querySchemaOf({ method, access, query }: Route): z.ZodType | undefined {
  return method === 'get' || access ? query : z.strictObject(query?.shape ?? {});
}

function render(c: Context, problem: Problem): Response {
  const body = { ...problem.toJSON(), instance: pathOf(c) };
  if (problem.kind === 'unavailable') c.header('Retry-After', '1');
  c.header('Content-Type', 'application/problem+json');
  return c.body(JSON.stringify(body), body.status as 400);
}
