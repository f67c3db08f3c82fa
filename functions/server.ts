// `herdwick/server`: the functions, for whoever deploys them with slow policies of their own.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { ExecutionContext } from 'hono';
import { type Policy, withPolicies } from '../lib/state/index.ts';
import { DynamoDbBackend } from '../lib/store/backends/dynamodb.ts';
import { Cache } from '../lib/store/cache.ts';
import { Store } from '../lib/store/store.ts';
import { Table } from '../lib/store/table.ts';
import { runTicks } from '../lib/store/wake-ups/wake-ups.ts';
import { createApp } from './app.ts';
import { atLevel, failureEntry, type LogEntry } from './http/log.ts';

export type { Finding, Policy, Snapshot, WorkerMetrics } from '../lib/state/index.ts';

/** What a deployer may give `createFunctions`. */
export interface FunctionsOptions {
  /** Slow policies to offer beside the built-in `throughput`, `stall` and `angel`. */
  policies?: readonly Policy[];
  /** A DynamoDB client to use in place of one that is made from the `AWS_*` settings. */
  client?: DynamoDBClient;
}

/** The settings: a Worker's bindings, or `process.env`. Only those of the first call are used. */
type Env = Record<string, string | undefined>;

/** The context that Workers pass, which lets work go on after the reply. It is optional. */
type Context = Pick<ExecutionContext, 'waitUntil'>;

/** The handlers, in the form that a Worker exports. */
export interface Functions {
  fetch(request: Request, env: Env, context?: Context): Promise<Response>;
  /** Runs the ticks that are due. */
  scheduled(event: unknown, env: Env, context?: Context): Promise<void>;
}

const OWN_SETTINGS = ['HERDWICK_TOKEN', 'HERDWICK_WEBHOOK_SECRET', 'HERDWICK_TABLE'];
const AWS_SETTINGS = ['AWS_REGION', 'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'];

/**
 * Creates the handlers for requests and scheduled ticks, with DynamoDB as their store. They read
 * their settings at the first call, and throw if one is missing.
 *
 * @example
 * export default createFunctions({ policies: [mine] }); // a Cloudflare Worker
 */
export function createFunctions({ policies, client }: FunctionsOptions = {}): Functions {
  const all = withPolicies(policies);
  let warm: ReturnType<typeof warmUp> | undefined;
  return {
    async fetch(request, env, context) {
      const { app, storeFor } = (warm ??= warmUp(env, all, client));
      return app.fetch(request, storeFor(context));
    },
    async scheduled(_event, env, context) {
      await runTicks((warm ??= warmUp(env, all, client)).storeFor(context));
    },
  };
}

function warmUp(
  env: Env,
  policies: readonly Policy[],
  given: DynamoDBClient | undefined,
): { app: ReturnType<typeof createApp>; storeFor(context?: Context): Store } {
  const missing = [...OWN_SETTINGS, ...(given ? [] : AWS_SETTINGS)].filter((name) => !env[name]);
  if (missing.length > 0) throw new Error(`The functions need ${missing.join(', ')}.`);
  const { HERDWICK_TOKEN: token = '', HERDWICK_WEBHOOK_SECRET: webhookSecret = '' } = env;
  const table = new Table(new DynamoDbBackend(given ?? clientOf(env), env.HERDWICK_TABLE ?? ''));
  const log = atLevel(env.HERDWICK_LOG_LEVEL, toConsole);
  const report = (error: unknown, requestId?: string): void => log(failureEntry(error, requestId));
  const options = { table, cache: new Cache(), policies, report };
  const shared = new Store({ ...options, defer: () => {} });
  return {
    app: createApp({ store: (c) => c.env as Store, token, webhookSecret, report, log }),
    storeFor: (context) =>
      context ? new Store({ ...options, defer: (work) => context.waitUntil(work) }) : shared,
  };
}

function clientOf(env: Env): DynamoDBClient {
  const { AWS_ACCESS_KEY_ID: accessKeyId = '', AWS_SECRET_ACCESS_KEY: secretAccessKey = '' } = env;
  return new DynamoDBClient({
    region: env.AWS_REGION,
    endpoint: env.AWS_ENDPOINT_URL,
    credentials: { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN },
  });
}

/**
 * Writes a log entry as a line of JSON. Workers and Lambda take a line's level from the method that
 * wrote it.
 */
function toConsole(entry: LogEntry): void {
  console[entry.level](JSON.stringify({ time: new Date(), ...entry }));
}
