import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Client } from '../../lib/client/client.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { lostReply, problem, refused, scripted, TOKEN } from './scripted.ts';

async function listen(listener: RequestListener): Promise<{ url: string; close(): Promise<void> }> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = (): Promise<void> => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(() => resolve()));
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

describe('retries', () => {
  test('a POST keeps its key and body through failures, and the next gets a new key', async () => {
    const gateway = new Response('Bad gateway', { status: 502 });
    const { client, requests } = scripted([
      problem('unavailable'),
      lostReply(),
      refused(),
      gateway,
      { version: 7 },
      { version: 8 },
    ]);
    expect(await client.flex('shop', { roles: { web: '+1' } })).toEqual({ version: 7 });
    await client.flex('shop', { roles: { web: '+1' } });

    const keys = requests.map((request) => request.headers.get('idempotency-key'));
    expect(keys.slice(0, 5)).toEqual(Array(5).fill(keys[0]));
    expect(keys[5]).not.toBe(keys[0]);
    expect(await requests[4]?.json()).toEqual({ roles: { web: '+1' } });
  });

  test('they end, and say that the change may have been made', async () => {
    const { client } = scripted(() => problem('unavailable', 'No store.'), { retryMs: 100 });
    await expect(client.stop('shop')).rejects.toMatchObject({
      kind: 'unavailable',
      message: 'No store. The change may or may not have been made.',
    });
  });

  test.each(['wrong-state', 'unauthorized', 'internal', 'no-answer'] as const)(
    '%s is thrown at once',
    async (kind) => {
      const { client, requests } = scripted([problem(kind, 'No.')]);
      await expect(client.start('shop')).rejects.toMatchObject({ kind, message: 'No.' });
      expect(requests).toHaveLength(1);
    },
  );

  test('a conditional apply is not failed by its own first try', async () => {
    const stored = { plan: { action: 'none' } };
    const { client } = scripted([lostReply(), problem('spec-changed'), stored]);
    expect(await client.apply({ name: 'shop' }, { ifMatch: '"1"' })).toMatchObject(stored);
  });

  test("a conditional apply is failed by someone else's change", async () => {
    const other = { plan: { action: 'update' } };
    const { client, requests } = scripted([lostReply(), problem('spec-changed'), other]);
    await expect(client.apply({ name: 'shop' }, { ifMatch: '"1"' })).rejects.toMatchObject({
      kind: 'spec-changed',
    });
    expect(requests[2]?.url).toContain('dryRun=true');
  });

  test('destroy takes "not found" for success only after a lost reply', async () => {
    const { client } = scripted([lostReply(), problem('not-found'), problem('not-found')]);
    await client.destroy('shop');
    await expect(client.destroy('shop')).rejects.toMatchObject({ kind: 'not-found' });
  });
});

describe('over a socket', () => {
  test('a server that is not there is reported without a retry', async () => {
    const { url, close } = await listen(() => undefined);
    await close();
    const client = new Client({ url, token: TOKEN, retryMs: 600_000 });
    await expect(client.stop('shop')).rejects.toThrow(
      `Cannot reach the server at ${url}: nothing is listening there.`,
    );
  });

  test('a connection cut before the reply is tried again', async () => {
    let calls = 0;
    const { url } = await listen((request, response) =>
      ++calls === 1 ? request.socket.destroy() : response.end('{"version":2}'),
    );
    expect(await new Client({ url, token: TOKEN }).kill('shop')).toEqual({ version: 2 });
  });

  test('the deadline covers a body that never ends', async () => {
    const { url } = await listen((_, response) => response.write('{'));
    const client = new Client({ url, token: TOKEN, timeoutMs: 50, retryMs: 0 });
    await expect(client.status('shop')).rejects.toThrow('did not reply: it took over 0.05s');
  });

  test.each([200, 302, 404])('a web page with status %i is not taken for a reply', async (code) => {
    const { url } = await listen((_, response) =>
      response.writeHead(code, { location: '/login' }).end('<html>'),
    );
    await expect(new Client({ url, token: TOKEN }).status('shop')).rejects.toThrow(
      `(HTTP ${code}) is not from a Herdwick server`,
    );
  });
});

describe('requests', () => {
  test('a base path is kept, and a name cannot reach another route', async () => {
    const { client, requests } = scripted([{}], { url: 'http://127.0.0.1/prod/' });
    await client.status('a/b?c');
    expect(requests[0]?.url).toBe('http://127.0.0.1/prod/v1/apps/a%2Fb%3Fc');
    expect(requests[0]?.headers.get('authorization')).toBe(`Bearer ${TOKEN}`);
    await expect(client.status('..')).rejects.toMatchObject({ kind: 'bad-request' });
  });

  test('list reads every page', async () => {
    const { client, requests } = scripted([{ apps: ['a'], next: 'a' }, { apps: ['b'] }]);
    expect(await client.list()).toEqual(['a', 'b']);
    expect(requests[1]?.url).toMatch(/\?after=a$/);
  });

  test('an abort ends a call even when fetch ignores it', async () => {
    const controller = new AbortController();
    const { client } = scripted(() => new Promise(() => controller.abort(new Error('Enough'))));
    await expect(client.status('shop', { signal: controller.signal })).rejects.toThrow('Enough');
  });
});

describe('the token', () => {
  test.each([
    ['a problem', problem('unauthorized', `Bearer ${TOKEN} is wrong`)],
    ['an error from fetch', new Error(`Could not send ${TOKEN}`)],
  ])('is removed from %s', async (_, answer) => {
    const { client } = scripted([answer], { retryMs: 0 });
    const error = await client.status('shop').catch((error: unknown) => error);
    expect(error).toBeInstanceOf(Problem);
    expect(inspect([error, client], { depth: 9, showHidden: true })).not.toContain(TOKEN);
  });

  test.each([
    { url: 'http://127.0.0.1', token: 'secret\nmore' },
    { url: 'http://me:secret@127.0.0.1', token: TOKEN },
    { url: 'secret', token: TOKEN },
  ])('is not quoted when settings are refused: %j', (options) => {
    expect(() => new Client(options)).toThrow(/^(?!.*secret).*must/);
  });
});
