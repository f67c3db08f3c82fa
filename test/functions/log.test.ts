import { expect, onTestFinished, test, vi } from 'vitest';
import { createApp } from '../../functions/app.ts';
import { atLevel } from '../../functions/http/log.ts';
import { createFunctions } from '../../functions/server.ts';
import { systemClock } from '../../lib/base/clock.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { Cache } from '../../lib/store/cache.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { BEARER, expectNoSecret, PASSWORD, signature } from './api.ts';

async function logged(path, init = {}, failure = new Problem('unavailable', 'The store failed.')) {
  const entries = [];
  const fail = () => Promise.reject(failure);
  const app = createApp({
    store: () => ({ clock: systemClock, cache: new Cache(), read: fail, update: fail }),
    ...{ token: TOKEN, webhookSecret: SECRET, report() {}, log: (entry) => entries.push(entry) },
  });
  const response = await app.request(path, init);
  expect(entries).toHaveLength(1);
  expect(entries[0].requestId).toBe(response.headers.get('x-request-id'));
  expectNoSecret(JSON.stringify(entries));
  return entries[0];
}

test('an entry says who called what, and how it went', async () => {
  const headers = { ...BEARER, 'x-request-id': 'from-the-proxy' };
  expect(await logged('/v1/apps/shop/stop', { method: 'POST', headers })).toEqual({
    ...{ level: 'warn', message: 'request', requestId: 'from-the-proxy', caller: 'admin' },
    ...{ method: 'POST', route: '/v1/apps/{app}/stop', app: 'shop', status: 503 },
    ...{ durationMs: expect.any(Number), problem: 'unavailable', detail: 'The store failed.' },
  });
});

test("a webhook's entry takes its app from the body, but only once that is signed", async () => {
  const body = JSON.stringify({ app: 'shop', run: 'r', events: [] });
  const post = (headers) => logged('/v1/rm/events', { method: 'POST', body, headers });
  expect(await post(signature(body))).toMatchObject({ caller: 'rm', app: 'shop' });
  expect(await post({})).toMatchObject({ level: 'warn', caller: undefined, app: undefined });
});

test.each(['/', '/dashboard.js', '/nowhere', '/v1/ticks', '/metrics'])(
  'the reply to %s has the id',
  async (path) => expect((await logged(path)).requestId).toMatch(/^[\da-f-]{36}$/),
);

test.each(['', 'two words', '"quoted"', 'x'.repeat(129)])('the id %j is replaced', async (id) => {
  const { requestId } = await logged('/healthz', { headers: { 'x-request-id': id } });
  expect(requestId).toMatch(/^[\da-f-]{36}$/);
});

test.each([
  ['GET', `/${PASSWORD}`, undefined, 404],
  ['GET', `/v1/apps/X${PASSWORD}`, undefined, 404],
  ['POST', `/v1/apps/a/stop?${PASSWORD}=${PASSWORD}`, undefined, 400],
  ['POST', '/v1/apps/a/flex', JSON.stringify({ [PASSWORD]: PASSWORD }), 400],
  ['PUT', '/v1/apps/a', JSON.stringify({ [PASSWORD]: 1 }), 422],
])('nothing that %s %s sends is logged', async (method, path, body, status) => {
  expect(await logged(path, { method, body, headers: BEARER })).toMatchObject({
    level: 'info',
    status,
  });
});

test('the level is info unless it is set, and one that is unknown is refused', () => {
  const passed = (setting) => {
    const levels = [];
    const log = atLevel(setting, ({ level }) => levels.push(level));
    for (const level of ['debug', 'info', 'warn', 'error']) log({ level });
    return levels.join();
  };
  expect([undefined, 'debug', 'WARN'].map(passed)).toEqual([
    'info,warn,error',
    'debug,info,warn,error',
    'warn,error',
  ]);
  expect(() => passed('loud')).toThrow('HERDWICK_LOG_LEVEL must be one of debug, info');
});

test("on a platform, a bug's stack and its request are JSON lines with the caller's id", async () => {
  const error = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => error.mockRestore());
  const env = { HERDWICK_TOKEN: TOKEN, HERDWICK_WEBHOOK_SECRET: SECRET, HERDWICK_TABLE: 't' };
  // A reply that no DynamoDB gives.
  const functions = createFunctions({ client: { send: async () => undefined } });
  const request = new Request('http://127.0.0.1/v1/apps/shop', { headers: BEARER });
  const response = await functions.fetch(request, env);
  const requestId = response.headers.get('x-request-id');
  expect((await response.json()).detail).toContain(requestId);
  const common = { time: expect.stringMatching(/^\d{4}-.*Z$/), level: 'error', requestId };
  expect(error.mock.calls.map(([line]) => JSON.parse(line))).toMatchObject([
    { ...common, stack: expect.stringMatching(/^TypeError.*\n +at /) },
    { ...common, status: 500, app: 'shop' },
  ]);
});
