// What a route is, and the query parameters that routes share. A route is data, so that one set of
// schemas both checks requests and describes them in OpenAPI.
import type { Context } from 'hono';
import { z } from 'zod';
import type { Access, Scope } from '../../lib/protocol/access.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { NAME } from '../../lib/spec/spec.ts';
import type { Store } from '../../lib/store/store.ts';
import type { Keyring, Signatory } from '../access/keyring.ts';

/** Who made a request, as the gate has found out. */
export interface Caller {
  /** The caller's name in history and the log. On an open route it has none. */
  name?: string;
  /** What the caller's token allows, if it sent one. */
  scope?: Scope;
  /** The secret that signed the call, if it is a webhook. */
  signatory?: Signatory;
  /** When it signed the call, by its own clock. */
  signedAt?: number;
  /** The webhook secrets, which only the admin is handed. */
  keyring?: Keyring;
  sees(app: string): boolean;
  /** Throws if its token or secret has been withdrawn since it was admitted. */
  confirm?(): Promise<unknown>;
}

/** A request that has been admitted and checked, as a handler gets it. */
export interface Call<Query, Body> {
  c: Context;
  store: Store;
  caller: Caller;
  /** The app's name from the path, or '' if the route has none. */
  app: string;
  query: Query;
  body: Body;
}

/** One method and path: who may call it, its schemas, and its handler. */
export interface Route<Query = unknown, Body = unknown, Reply = unknown> {
  id: string;
  method: 'get' | 'put' | 'post' | 'delete';
  /** The path as OpenAPI writes it: `/v1/apps/{app}`. */
  path: string;
  summary: string;
  /**
   * Who may call. By default a route needs a bearer token, so that none is left open by oversight.
   */
  access?: 'open' | 'signed';
  /** The access that a token needs, if not what `accessFor` makes of the method and the path. */
  needs?: Access;
  headers?: Record<string, string>;
  query?: z.ZodType<Query> & z.ZodObject;
  body?: z.ZodType<Body>;
  /** The JSON Schema that OpenAPI shows for a body that the handler checks itself. */
  bodySchema?: () => object;
  /** The reply's schema. Without one, the route answers 204. */
  reply?: z.ZodType<Reply>;
  /** The media type of a reply that is text and not JSON. */
  mediaType?: string;
  handle(call: Call<Query, Body>): Promise<Reply>;
  /**
   * Returns extra log fields for a change that is in no app's history. It is called only on
   * success.
   */
  logged?(c: Context, reply: Reply): Record<string, string | undefined>;
}

/**
 * Defines a route. It checks the handler against the schemas, and then erases their types so that
 * all routes fit one list.
 */
export function route<Query, Body, Reply>(definition: Route<Query, Body, Reply>): Route {
  return definition as Route;
}

const MAX_PAGE = 10_000;

/** The schema of a query parameter that is a count. */
export const wholeNumber = z.coerce.number().int().nonnegative();

/** The schema of the query parameter that gives a page's size. */
export const limit = wholeNumber.min(1).max(MAX_PAGE).default(1000);

/**
 * Returns the schema of a long poll's `waitMs` parameter. A longer wait is shortened and not
 * refused, so a caller need not know each route's limit.
 */
export function waitMs(most: number): z.ZodType<number> {
  return wholeNumber
    .overwrite((ms) => Math.min(ms, most))
    .default(0)
    .describe(`Hold the reply this long for something new. Over ${most} is shortened`);
}

/**
 * Returns `name`, or throws a problem of `kind` if no app can have it. A name becomes part of the
 * store's keys, so a malformed one must go no further.
 */
export function checkAppName(name: string, kind: 'not-found' | 'invalid-spec'): string {
  if (NAME.test(name)) return name;
  throw new Problem(
    kind,
    `No app can be named ${JSON.stringify(name.slice(0, 80))}: a name is a lower-case letter and up to 62 more, or digits, _ and -.`,
  );
}
