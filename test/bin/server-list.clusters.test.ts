// HERDWICK_URL with two built servers on one table, of which the first is paused, killed or cut off.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from '../../lib/client/client.ts';
import { newWebhookSecret } from '../../lib/protocol/signing.ts';
import { expectFault, faults } from '../cli/doctor.ts';
import { TOKEN } from '../support/bin.ts';
import { awsEnv, startDynalite } from '../support/dynamo.ts';
import { resize, SPEC } from './move.ts';
import { box, json, living } from './workers.ts';

async function twoServers() {
  const store = await startDynalite();
  onTestFinished(store.close);
  const env = { ...awsEnv(store.endpoint), HERDWICK_TABLE: 'shared' };
  const serve = (data) => box.serve(['--driver', 'none', '--data', data], env);
  const [first, second] = await Promise.all([serve('first'), serve('second')]);
  const url = (box.env.HERDWICK_URL = `${first.url}, ${second.url}`);
  return { first, second, env, client: new Client({ url, token: TOKEN }) };
}

const desired = async ({ client }) => (await client.status('app')).roles.web.desired;

test('a sidecar and the commands leave a silent server, and come back when the other dies', async () => {
  const { first, second } = await twoServers();
  const sidecar = box.start(['sidecar']);
  await first.client.apply(SPEC);
  await resize(first, 2);
  const processes = living();

  first.child.kill('SIGSTOP');
  await json('flex', 'app', 'web=+1');
  // A poll's own deadline is 45 s, which this does not wait for.
  await expect.poll(() => living().length).toBe(3);
  expect((await json('dashboard')).url).toContain(second.url);

  first.child.kill('SIGCONT');
  second.child.kill('SIGKILL');
  await json('flex', 'app', 'web=+1');
  await expect.poll(() => living().length).toBe(4);
  expect([living().slice(0, 2), sidecar.code]).toEqual([processes, undefined]);
  expect((await json('doctor')).checks.filter(({ check }) => check === 'url')).toMatchObject([
    { result: 'ok' },
    { result: 'warning', detail: expect.stringContaining(`${second.url} is of no use`) },
  ]);
});

test('an order acts once, though a server takes it and never replies, or wakes up to it later', async () => {
  const { first, second, client } = await twoServers();
  await client.apply(SPEC);

  let silent = false;
  const swallower = createServer((incoming, outgoing) => {
    if (silent) return;
    const { method, headers, url } = incoming;
    const onward = request(first.url + url, { method, headers, agent: false }, (reply) => {
      if (method === 'POST') silent = true;
      else reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(onward);
  });
  await once(swallower.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => swallower.close().closeAllConnections());
  const url = `http://127.0.0.1:${swallower.address().port},${second.url}`;
  await new Client({ url, token: TOKEN }).flex('app', { roles: { web: '+1' } });
  expect([silent, await desired(second)]).toEqual([true, 3]);

  // An apply has no key, so a late one would undo the next.
  const sized = (instances) => ({ ...SPEC, roles: { web: { ...SPEC.roles.web, instances } } });
  const late = request(`${first.url}/v1/apps/app`, {
    method: 'PUT',
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  first.child.kill('SIGSTOP');
  await once(late.on('error', () => {}).end(JSON.stringify(sized(5))), 'finish');
  late.destroy();
  await client.apply(sized(6));
  first.child.kill('SIGCONT');
  await first.client.flex('app', { roles: { web: '+1' } });
  // A server that is asked to end finishes its commits.
  first.child.kill('SIGTERM');
  await first.ended;
  expect(await desired(second)).toBe(7);
});

test('doctor fails for a server that has a store or a webhook secret of its own', async () => {
  const { first, second, env } = await twoServers();
  const [alone, stranger] = await Promise.all([
    box.serve(['--driver', 'none', '--data', 'alone']),
    box.serve(['--driver', 'none', '--data', 'stranger'], {
      ...env,
      HERDWICK_WEBHOOK_SECRET: newWebhookSecret(),
    }),
  ]);
  const HERDWICK_URL = [first, second, alone, stranger].map(({ url }) => url).join();
  const found = await faults({ HERDWICK_URL });
  expect(found.filter((line) => line.startsWith('failed'))).toEqual([
    expect.stringMatching(
      `do not share a store: .* table shared, and ${alone.url} has an embedded`,
    ),
    expect.stringContaining(`${stranger.url} have different webhook secrets`),
  ]);
  // The token is at fault, and neither server.
  await expectFault(/^failed token/, {
    HERDWICK_URL: `${first.url},${second.url}`,
    HERDWICK_TOKEN: 'wrong',
  });
});
