// What code inside a container may call.
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import { jsonPointer, Problem } from '../protocol/problem.ts';
import type { Worker, WorkerTokens } from './worker-tokens.ts';

const MAX_BODY_BYTES = 4096;

const count = z.number().nonnegative();
const Report = z.object({ units: count, busyMs: count, total: count.optional() });

/** False if the worker's container is not live. */
type Accept = (worker: Worker, report: z.infer<typeof Report>) => boolean;

export function workerRoutes(tokens: WorkerTokens, accept: Accept): Hono {
  const limit = bodyLimit({
    maxSize: MAX_BODY_BYTES,
    onError: () => render(new Problem('too-large', `The limit is ${MAX_BODY_BYTES} bytes.`)),
  });
  return new Hono()
    .post('/v1/progress', limit, async (c) => {
      const token = /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
      const worker = tokens.verify(token ?? '');
      if (!worker) {
        throw new Problem('unauthorized', 'Send "Authorization: Bearer $HERDWICK_WORKER_TOKEN".');
      }
      const body: unknown = await c.req.json().catch(() => {
        throw new Problem('malformed-json', 'Send JSON such as {"units": 10, "busyMs": 950}.');
      });
      if (!accept(worker, parseReport(body))) {
        throw new Problem('wrong-state', `The container ${worker.container} is no longer live.`);
      }
      return c.body(null, 204);
    })
    .notFound(() => render(new Problem('not-found', 'The sidecar serves POST /v1/progress.')))
    .onError((error) =>
      render(error instanceof Problem ? error : new Problem('internal', 'The sidecar failed.')),
    );
}

function parseReport(body: unknown): z.infer<typeof Report> {
  const { data, error } = Report.safeParse(body);
  if (data) return data;
  const errors = error.issues.map(({ path, message }) => ({
    pointer: jsonPointer(path),
    detail: message,
  }));
  const detail = 'units and busyMs, and total if given, must be numbers of 0 or more.';
  throw new Problem('bad-request', detail, errors);
}

function render(problem: Problem): Response {
  const body = problem.toJSON();
  const headers = new Headers({ 'content-type': 'application/problem+json' });
  if (problem.kind === 'unauthorized') headers.set('www-authenticate', 'Bearer');
  return new Response(JSON.stringify(body), { status: body.status, headers });
}
