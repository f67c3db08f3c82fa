// The entry for AWS Lambda: requests from a function URL, and the schedule's ticks.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { Hono } from 'hono';
import { handle, type LambdaEvent } from 'hono/aws-lambda';
import { pause, systemClock } from '../lib/base/clock.ts';
import { createFunctions } from './server.ts';

/** The longest that deferred work holds up a reply. A sidecar waits 20 s for one. */
const MAX_LINGER_MS = 10_000;

// eslint-disable-next-line no-restricted-globals -- Lambda runs Node.
const { env } = process;

// The SDK's own client finds the role's credentials, with their session token.
const functions = createFunctions({ client: new DynamoDBClient() });

/** Answers one invocation: an HTTP request, or else a scheduled event, which runs the due ticks. */
export async function handler(
  event: LambdaEvent | object,
  lambda: { getRemainingTimeInMillis(): number },
): Promise<object | void> {
  const deferred: Promise<unknown>[] = [];
  const context = { waitUntil: (work: Promise<unknown>) => void deferred.push(work) };
  try {
    if (!('requestContext' in event)) return await functions.scheduled(event, env, context);
    const hono = new Hono().all('*', (c) => functions.fetch(c.req.raw, env, context));
    return await handle(hono)(event);
  } finally {
    // Lambda freezes the process once this returns. What is left then goes on at the next call, or
    // never, and the store allows for both. But a timeout would lose the reply to a stored change.
    const lingerMs = Math.min(MAX_LINGER_MS, lambda.getRemainingTimeInMillis() / 2);
    await pause(systemClock, lingerMs, undefined, Promise.allSettled(deferred));
  }
}
