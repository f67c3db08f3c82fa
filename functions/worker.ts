// The entry for Cloudflare Workers.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { ExecutionContext, Hono } from 'hono';
import { Problem } from '../lib/protocol/problem.ts';
import { Cache } from '../lib/store/cache.ts';
import { Store } from '../lib/store/store.ts';
import { runTicks } from '../lib/store/wake-ups.ts';
import { createApp } from './app.ts';

const REQUIRED = [
  'HERDWICK_TOKEN',
  'HERDWICK_WEBHOOK_SECRET',
  'HERDWICK_TABLE',
  'AWS_REGION',
  'AWS_ACCESS_KEY_ID',
  'AWS_SECRET_ACCESS_KEY',
] as const;

type Env = Record<(typeof REQUIRED)[number], string> & { AWS_ENDPOINT_URL?: string };

interface Warm {
  app: Hono;
  storeFor(context: ExecutionContext): Store;
}

let warm: Warm | undefined;

function warmUp(env: Env): Warm {
  const missing = REQUIRED.filter((name) => !env[name]);
  if (missing.length > 0) throw new Error(`The Worker needs ${missing.join(', ')}.`);
  const client = new DynamoDBClient({
    region: env.AWS_REGION,
    endpoint: env.AWS_ENDPOINT_URL,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
  });
  const cache = new Cache();
  // A stack is for bugs. A problem, such as an outage, says all there is to say.
  const report = (error: unknown): void =>
    console.error(error instanceof Problem ? error.message : (error as Error).stack);
  const storeFor = (context: ExecutionContext): Store =>
    new Store({
      client,
      table: env.HERDWICK_TABLE,
      cache,
      report,
      defer: (work) => context.waitUntil(work),
    });
  const app = createApp({
    store: (c) => storeFor(c.executionCtx),
    token: env.HERDWICK_TOKEN,
    webhookSecret: env.HERDWICK_WEBHOOK_SECRET,
    report,
  });
  return { app, storeFor };
}

export default {
  async fetch(request: Request, env: Env, context: ExecutionContext): Promise<Response> {
    return (warm ??= warmUp(env)).app.fetch(request, env, context);
  },
  async scheduled(_event: unknown, env: Env, context: ExecutionContext): Promise<void> {
    await runTicks((warm ??= warmUp(env)).storeFor(context));
  },
};
