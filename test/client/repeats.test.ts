// A token or a secret is made on one server, whose reply is lost, and the client repeats the call on another.
import { expect, test } from 'vitest';
import { Herdwick } from '../../lib/client/index.ts';
import { ok } from '../functions/api.ts';
import { functionsOn } from '../functions/in-process.ts';
import { worlds } from '../store/world.ts';
import { TOKEN } from '../support/bin.ts';

const newWorld = worlds();
const CALL = { name: 'ci', access: 'read' as const, apps: ['*'] };

function twoServers() {
  const world = newWorld();
  const [first, second] = [functionsOn(world), functionsOn(world)];
  const lost = [];
  async function fetch(request: Request) {
    const { hostname, pathname } = new URL(request.url);
    const body = request.body ? await request.text() : undefined;
    const server = hostname === 'first' ? first : second;
    const reply = await server.send(request.method, pathname, request.headers, body);
    if (server === first && body) {
      lost.push(reply.body);
      throw new Error('other side closed');
    }
    return new Response(reply.text || null, { status: reply.status });
  }
  const { admin } = new Herdwick({ url: 'http://first,http://second', token: TOKEN, fetch });
  return { admin, second, lost };
}

test('a token whose reply was lost is shown by the repeat, and works', async () => {
  const { admin, second, lost } = twoServers();
  const made = await admin.createToken(CALL);
  expect(lost).toEqual([made]);
  await ok(second.as(made.token)('GET', '/v1/token'));
  expect(await admin.tokens()).toEqual([{ ...CALL, createdAt: made.createdAt }]);
  await expect(admin.createToken(CALL)).rejects.toThrow('There is a token named "ci"');
});

test('a secret whose reply was lost is not made twice', async () => {
  const { admin, lost } = twoServers();
  const made = await admin.createWebhookSecret('edge');
  expect(lost).toEqual([made]);
  const own = (await admin.webhookSecrets()).filter(({ cluster }) => cluster);
  expect(own.map(({ id }) => id)).toEqual([made.id]);
  expect(own[0]).not.toHaveProperty('key');
  expect((await admin.createWebhookSecret('edge')).secret).not.toBe(made.secret);
});

test('a key that is used again brings back nothing that was withdrawn, and no other scope', async () => {
  const { second } = twoServers();
  const headers = { authorization: `Bearer ${TOKEN}`, 'idempotency-key': 'same' };
  const post = (path, body) => second.send('POST', path, headers, JSON.stringify(body));
  const { token } = await ok(post('/v1/tokens', CALL));
  expect((await post('/v1/tokens', { ...CALL, access: 'write' })).status).toBe(409);
  await ok(second.admin('DELETE', '/v1/tokens/ci'));
  expect((await ok(post('/v1/tokens', CALL))).token).not.toBe(token);

  const { id, secret } = await ok(post('/v1/webhook-secrets', { cluster: 'edge' }));
  await ok(second.admin('DELETE', `/v1/webhook-secrets/${id}`));
  expect((await ok(post('/v1/webhook-secrets', { cluster: 'edge' }))).secret).not.toBe(secret);
});
