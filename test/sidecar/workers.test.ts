import { expect, test } from 'vitest';
import type { CommandOf } from '../../lib/protocol/rm.ts';
import type { Sidecar } from '../../lib/sidecar/sidecar.ts';
import { SHOP, Stage } from './stage.ts';

const LAUNCH = {
  ...{ type: 'launch', container: 'a', instance: 'web-0', command: 'true' },
  ...{ env: { KEPT: '1' }, ports: [], graceMs: 0 },
};

interface Worker {
  sidecar: Sidecar;
  env: Record<string, string>;
  post(body: object | string, token?: string): Promise<Response>;
}

async function launched(s: Stage): Promise<Worker> {
  const sidecar = await s.settle([LAUNCH]);
  const { env } = s.executed[0] as CommandOf<'launch'>;
  const post: Worker['post'] = (body, token = env.HERDWICK_WORKER_TOKEN) =>
    fetch(`${env.HERDWICK_SIDECAR}/v1/progress`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, connection: 'close' },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
  return { sidecar, env, post };
}

test('progress goes at once, then once a minute, and before an ending', async () => {
  const s = new Stage();
  const { env, post } = await launched(s);
  expect(env).toMatchObject({ KEPT: '1', HERDWICK_SIDECAR: expect.stringContaining('127.0.0.1') });
  const sent = async (): Promise<unknown> => {
    const call = await s.next('events');
    call.page('c2');
    await expect.poll(() => s.run.stored).toHaveBeenLastCalledWith(call.body.events);
    return call.body.events;
  };
  expect((await post({ units: 1, busyMs: 5, total: 9 })).status).toBe(204);
  expect(await sent()).toMatchObject([{ type: 'progress', container: 'a', units: 1, total: 9 }]);
  await post({ units: 2, busyMs: 6 });
  await post({ units: 3, busyMs: 7 });
  s.clock.advance(60_000);
  expect(await sent()).toMatchObject([{ units: 3 }]);
  await post({ units: 4, busyMs: 8 });
  s.report({ type: 'completed', container: 'a', exitCode: 0 });
  expect(await sent()).toMatchObject([{ units: 4 }, { type: 'completed' }]);
});

test('bad reports get a problem, and send nothing', async () => {
  const s = new Stage();
  const { env, post } = await launched(s);
  const good = { units: 1, busyMs: 1 };
  const otherClaim = Buffer.from(JSON.stringify([SHOP.app, SHOP.run, 'b'])).toString('base64url');
  const responses = [
    await post(good, ''),
    await post(good, env.HERDWICK_WORKER_TOKEN!.replace(/^[^.]+/, otherClaim)),
    await post('{'),
    await post({ units: -1, busyMs: 1 }),
    await post({ ...good, padding: 'x'.repeat(5000) }),
  ];
  s.run.isLive.mockReturnValue(false);
  responses.push(await post(good));
  expect(responses.map(({ status }) => status)).toEqual([401, 401, 400, 400, 413, 409]);
  for (const response of responses) {
    expect(response.headers.get('content-type')).toBe('application/problem+json');
  }
  expect(s.calls.map(({ route }) => route)).not.toContain('events');
});

test('a restarted sidecar serves old workers, even while the functions are down', async () => {
  const s = new Stage();
  const { sidecar, post } = await launched(s);
  await sidecar.close();
  await expect(post({})).rejects.toThrow();
  s.driver.inherited.mockReturnValue([SHOP]);
  await s.start();
  expect((await post({ units: 1, busyMs: 1 })).status).toBe(204);
});
