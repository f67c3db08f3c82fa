// A route is data, so that one set of schemas both checks requests and describes them in OpenAPI.
import type { Context } from 'hono';
import { z } from 'zod';
import type { Access, Scope } from '../../lib/protocol/access.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { NAME } from '../../lib/spec/spec.ts';
import type { Store } from '../../lib/store/store.ts';
import type { Keyring, Signatory } from '../access/keyring.ts';

export interface Caller {
  /** With none, the route is open and nobody was asked. */
  name?: string;
  /** If it came with a token. */
  scope?: Scope;
  /** If it came with a signature. */
  signatory?: Signatory;
  /** Only the admin is handed it. */
  keyring?: Keyring;
  sees(app: string): boolean;
  /** Throws if its token or secret has been withdrawn since it was admitted. */
  confirm?(): Promise<unknown>;
}

export interface Call<Query, Body> {
  c: Context;
  store: Store;
  caller: Caller;
  /** From the path, where the route has one. */
  app: string;
  query: Query;
  body: Body;
}

export interface Route<Query = unknown, Body = unknown, Reply = unknown> {
  id: string;
  method: 'get' | 'put' | 'post' | 'delete';
  /** As OpenAPI writes it: `/v1/apps/{app}`. */
  path: string;
  summary: string;
  /** With none, the route needs the bearer token, so that none is left open by oversight. */
  access?: 'open' | 'signed';
  /** Of a token, if not what `accessFor` makes of the method and the path. */
  needs?: Access;
  headers?: Record<string, string>;
  query?: z.ZodType<Query> & z.ZodObject;
  body?: z.ZodType<Body>;
  /** For a body that the handler checks itself. */
  bodySchema?: () => object;
  /** With none, the reply is 204. */
  reply?: z.ZodType<Reply>;
  /** For a reply that is text and not JSON. */
  mediaType?: string;
  handle(call: Call<Query, Body>): Promise<Reply>;
  /** More for the log, of a change that is in no app's history. Only a success is asked. */
  logged?(c: Context, reply: Reply): Record<string, string | undefined>;
}

export function route<Query, Body, Reply>(definition: Route<Query, Body, Reply>): Route {
  return definition as Route;
}

const MAX_PAGE = 10_000;

export const wholeNumber = z.coerce.number().int().nonnegative();

export const limit = wholeNumber.min(1).max(MAX_PAGE).default(1000);

/** A longer wait is shortened and not refused, so a caller need not know each route's limit. */
export function waitMs(most: number): z.ZodType<number> {
  return wholeNumber
    .overwrite((ms) => Math.min(ms, most))
    .default(0)
    .describe(`Hold the reply this long for something new. Over ${most} is shortened`);
}

/** A name becomes part of the store's keys, so one that no app can have goes no further. */
export function checkAppName(name: string, kind: 'not-found' | 'invalid-spec'): string {
  if (NAME.test(name)) return name;
  throw new Problem(
    kind,
    `No app can be named ${JSON.stringify(name.slice(0, 80))}: a name is a lower-case letter and up to 62 more, or digits, _ and -.`,
  );
}
