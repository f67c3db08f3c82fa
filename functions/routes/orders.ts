import type { Context } from 'hono';
import { sha256 } from 'hono/utils/crypto';
import { z } from 'zod';
import { FlexCall, Receipt, RestartCall } from '../../lib/protocol/api.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import type { Draft } from '../../lib/state/draft.ts';
import { flex } from '../../lib/state/flex.ts';
import { kill, start, stop } from '../../lib/state/lifecycle.ts';
import { KEPT_KEYS } from '../../lib/state/limits.ts';
import { order, type Idempotency } from '../../lib/state/order.ts';
import { restart } from '../../lib/state/restart.ts';
import { isMap } from '../body.ts';
import { route, type Route } from '../route.ts';

const MAX_KEY_CHARS = 255;

const Nothing = z.strictObject({});

async function idempotencyOf(c: Context, request: unknown): Promise<Idempotency | undefined> {
  const key = c.req.header('idempotency-key');
  if (key === undefined) return undefined;
  // An empty one is most likely an unset variable, whose sender counts on repeats being safe.
  if (key === '' || key.length > MAX_KEY_CHARS) {
    throw new Problem('bad-request', `An Idempotency-Key has 1 to ${MAX_KEY_CHARS} characters.`);
  }
  return { key, fingerprint: (await sha256(JSON.stringify(request, inKeyOrder))) ?? '' };
}

/** Some languages write a map's keys in another order each time, and a repeat is still a repeat. */
function inKeyOrder(_key: string, value: unknown): unknown {
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** `freshId` is drawn before deciding, since a decision has no randomness of its own. */
function orderRoute<Body>(
  name: string,
  summary: string,
  schema: z.ZodType<Body>,
  act: (draft: Draft, body: Body, freshId: string) => void,
): Route {
  return route({
    id: name,
    method: 'post',
    path: `/v1/apps/{app}/${name}`,
    summary,
    headers: {
      'Idempotency-Key': `A repeat gets the first answer and does nothing. An app keeps its last ${KEPT_KEYS} keys`,
    },
    body: schema,
    reply: Receipt,
    async handle({ c, store, app, body }) {
      const freshId = store.clock.id();
      const once = await idempotencyOf(c, [name, body]);
      const { result } = await store.update(
        app,
        order(app, (draft) => act(draft, body, freshId), once),
      );
      return result;
    },
  });
}

export const orderRoutes = [
  orderRoute('flex', 'Change the size of roles', FlexCall, flex),
  orderRoute('restart', 'Restart an instance, a role or every role', RestartCall, restart),
  orderRoute('stop', 'Stop gracefully, and kill if that is overdue', Nothing, stop),
  orderRoute('kill', 'Stop at once', Nothing, kill),
  orderRoute('start', 'Begin a new run of an app that has ended', Nothing, (draft, _, run) =>
    start(draft, run),
  ),
];
