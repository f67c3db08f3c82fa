import { expect, test } from 'vitest';
import { matchesAny } from '../../lib/protocol/patterns.ts';
import { unpack } from '../../lib/store/log/codec.ts';
import { atOnce } from '../store/clock.ts';
import { loseReply, refuse } from '../store/wire.ts';
import { worlds } from '../store/world.ts';
import { expectProblem, ok } from './api.ts';
import { functionsOn, specOf } from './in-process.ts';

const newWorld = worlds();
const STRANGER = `hwk_${'a'.repeat(43)}`;

async function issue({ admin }, name, scope = {}) {
  const call = { name, access: 'write', apps: ['*'], ...scope };
  return (await ok(admin('POST', '/v1/tokens', call))).token;
}

test('a token is shown once, stored hashed, and knows its own scope', async () => {
  const world = newWorld();
  const one = functionsOn(world);
  const scope = { name: 'ann', access: 'read', apps: ['shop', 'a-*'] };
  const token = await issue(one, 'ann', scope);

  expect(await ok(functionsOn(world).as(token)('GET', '/v1/token'))).toEqual(scope);
  expect(await ok(one.admin('GET', '/v1/token'))).toEqual({
    name: 'admin',
    access: 'admin',
    apps: ['*'],
  });
  expect(await ok(one.admin('GET', '/v1/tokens'))).toEqual({
    tokens: [{ ...scope, createdAt: expect.any(Number) }],
  });
  const [raw, ...others] = await world.items();
  expect(others).toEqual([]);
  const [stored] = unpack(raw.data);
  expect(JSON.stringify([raw, stored])).not.toContain(token.slice(4));
  expect((await one.as(stored.sha256)('GET', '/v1/token')).status).toBe(401);
});

test('the log names a token or a secret that is made or withdrawn, and never shows it', async () => {
  const entries = [];
  const one = functionsOn(newWorld(), { log: (entry) => entries.push(entry) });
  const token = await issue(one, 'ann');
  const { id, secret } = await ok(one.admin('POST', '/v1/webhook-secrets', { cluster: 'east' }));
  await ok(one.admin('DELETE', '/v1/tokens/ann'));
  await ok(one.admin('DELETE', `/v1/webhook-secrets/${id}`));
  await one.admin('DELETE', `/v1/tokens/${token}`);
  await one.admin('DELETE', `/v1/webhook-secrets/${encodeURIComponent(secret)}`);

  expect(entries).toMatchObject([
    { method: 'POST', tokenName: 'ann' },
    { method: 'POST', secretId: id, cluster: 'east' },
    { method: 'DELETE', tokenName: 'ann' },
    { method: 'DELETE', secretId: id },
    { status: 404 },
    { status: 404 },
  ]);
  for (const hidden of [token, secret]) expect(JSON.stringify(entries)).not.toContain(hidden);
});

test.each([
  [{ name: 'admin' }, /name: is reserved/],
  [{ name: 'Ann Lee' }, /name: must be/],
  [{ access: 'admin' }, /access/],
  [{ apps: [] }, /apps/],
  [{ apps: ['a.*'] }, /apps.0: must be a name/],
  [{ access: 'read', clusters: ['dev'] }, /needs write access/],
  [{ expires: 1 }, /expires/],
  [{ expiresAt: 1 }, /expiresAt: has passed/],
  [{ expiresAt: 1.9e15 }, /expiresAt/],
])('no token is made of %j', async (fields, cause) => {
  const call = { name: 'ann', access: 'write', apps: ['*'], ...fields };
  const reply = await functionsOn(newWorld()).admin('POST', '/v1/tokens', call);
  expectProblem(reply, 400, 'bad-request', cause);
});

test.each([
  ['shop', 'shop', 'shop2'],
  ['a-*', 'a-', 'ba-x'],
  ['*-dev', 'x-dev', 'x-dev2'],
  ['ab*ba', 'abba', 'aba'],
  ['a*b*b', 'abb', 'ab'],
  [`${'*a'.repeat(30)}b`, `${'a'.repeat(62)}b`, 'a'.repeat(63)],
])('%s matches %s and not %s', (pattern, yes, no) => {
  expect([matchesAny([pattern], yes), matchesAny([pattern], no)]).toEqual([true, false]);
});

test('rivals lose no token, a name is taken once, and a lost reply makes no second', async () => {
  const world = newWorld();
  const [one, two] = [functionsOn(world), functionsOn(world)];
  one.store.wire.before(/UpdateItem access/, () => issue(two, 'bob'));
  await issue(one, 'ann');
  // As when the SDK sends again by itself.
  one.store.wire.on(/UpdateItem access/, (send) =>
    send()
      .then(() => issue(two, 'dan'))
      .then(send),
  );
  await issue(one, 'cat');
  const again = { name: 'ann', access: 'read', apps: ['*'] };
  expectProblem(await two.admin('POST', '/v1/tokens', again), 409, 'wrong-state', /Revoke it/);
  one.store.wire.on(/UpdateItem access/, loseReply);
  expect((await one.admin('DELETE', '/v1/tokens/bob')).status).toBe(503);
  expect((await one.admin('DELETE', '/v1/tokens/bob')).status).toBe(404);
  const { tokens } = await ok(two.admin('GET', '/v1/tokens'));
  expect(tokens.map(({ name }) => name)).toEqual(['ann', 'cat', 'dan']);
});

test('a new token works at once on a warm instance, and a revoked one for 5 s at most', async () => {
  const world = newWorld();
  const [here, there] = [functionsOn(world), functionsOn(world)];
  await there.as(STRANGER)('GET', '/v1/token');
  const token = await issue(here, 'ann');
  const status = async ({ as }) => (await as(token)('GET', '/v1/token')).status;
  expect(await status(there)).toBe(200);

  await ok(here.admin('DELETE', '/v1/tokens/ann'));
  expect(await status(here)).toBe(401);
  world.clock.advance(4999);
  expect(await there.store.wire.during(() => status(there))).toEqual([]);
  world.clock.advance(1);
  there.store.wire.on(/GetItem access/, refuse);
  expect(await status(there)).toBe(503);
  expect(await status(there)).toBe(401);
});

test('a token ends at its expiry on a warm instance too, says so, and frees its name', async () => {
  const world = newWorld();
  const [here, there] = [functionsOn(world), functionsOn(world)];
  const expiresAt = world.clock.now() + 60_000;
  const token = await issue(here, 'ann', { expiresAt });
  const ask = () => there.as(token)('GET', '/v1/token');
  world.clock.advance(expiresAt - 1 - world.clock.now());
  expect(await ok(ask())).toMatchObject({ name: 'ann', expiresAt });
  const again = { name: 'ann', access: 'read', apps: ['*'] };
  expectProblem(await here.admin('POST', '/v1/tokens', again), 409, 'wrong-state', /Revoke it/);

  world.clock.advance(1);
  expectProblem(await ask(), 401, 'unauthorized', /ann expired at/);
  expect((await there.as(token)('PUT', '/v1/apps/shop', specOf())).status).toBe(401);
  await issue(here, 'bob');
  const listed = async () => (await ok(here.admin('GET', '/v1/tokens'))).tokens;
  expect(await listed()).toMatchObject([{ name: 'ann', expiresAt }, { name: 'bob' }]);

  await ok(there.as(await issue(here, 'ann'))('GET', '/v1/token'));
  expect((await listed())[0]).not.toHaveProperty('expiresAt');
  expect((await ask()).status).toBe(401);
});

test('a long poll that outlasts its token tells nothing', async () => {
  const world = newWorld();
  const [here, there] = [functionsOn(world), functionsOn(world)];
  const token = await issue(here, 'ann');
  const { version } = await ok(here.admin('PUT', '/v1/apps/shop', specOf()));
  await world.settle();
  world.clock.held = true;
  const poll = there.as(token)('GET', `/v1/apps/shop/history?after=${version}&waitMs=25000`);
  await world.asleep();
  await ok(here.admin('DELETE', '/v1/tokens/ann'));
  await ok(here.admin('POST', '/v1/apps/shop/flex', { roles: { web: 2 } }));
  world.clock.advance(5000);
  expectProblem(await poll, 401, 'unauthorized', /revoked/);
});

test('unknown tokens cost one read a second, however many come together', async () => {
  const world = newWorld();
  const one = functionsOn(world);
  await issue(one, 'ann');
  const { as, store } = functionsOn(world);
  const flood = async (prefix) => {
    const guesses = Array.from({ length: 200 }, (_, i) => prefix + String(i).padStart(43, '0'));
    const replies = await Promise.all(guesses.map((guess) => as(guess)('GET', '/v1/apps')));
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([401]));
  };
  // The wait for another request's read must not move the time.
  world.clock.after = atOnce;
  expect(await store.wire.during(() => flood('other'))).toHaveLength(0);
  expect(await store.wire.during(() => flood('hwk_'))).toHaveLength(1);
  world.clock.advance(999);
  expect(await store.wire.during(() => flood('hwk_'))).toHaveLength(0);
  world.clock.advance(1);
  expect(await store.wire.during(() => flood('hwk_'))).toHaveLength(1);
});

test("the list pages through the token's apps, and loads no other", async () => {
  const world = newWorld();
  const one = functionsOn(world);
  for (const app of ['a', 'b-x', 'c', 'd-x', 'e', 'f-x', 'g']) {
    await ok(one.admin('PUT', `/v1/apps/${app}`, specOf()));
  }
  const { as, store } = functionsOn(world);
  const ann = as(await issue(one, 'ann', { access: 'read', apps: ['*-x'] }));
  const page = async (query) => {
    const { apps, next } = await ok(ann('GET', `/v1/apps?${query}`));
    return [apps.map(({ name }) => name), next];
  };
  expect(await page('limit=2')).toEqual([['b-x', 'd-x'], 'd-x']);
  expect(await page('limit=2&after=d-x')).toEqual([['f-x'], undefined]);
  expect(await page('limit=3')).toEqual([['b-x', 'd-x', 'f-x'], undefined]);
  expect(store.wire.calls.filter(({ pk }) => /#[aceg]$/.test(pk))).toEqual([]);
});

test("history names the token for what it ordered, and not for Herdwick's own decisions", async () => {
  const one = functionsOn(newWorld());
  const [ann, bob] = [one.as(await issue(one, 'ann')), one.as(await issue(one, 'bob'))];
  await ok(ann('PUT', '/v1/apps/shop', specOf()));
  // These two may share a commit.
  await Promise.all([
    ok(bob('POST', '/v1/apps/shop/flex', { roles: { web: 2 } })),
    ok(ann('POST', '/v1/apps/shop/messages', { name: 'hello' })),
  ]);
  await ok(bob('POST', '/v1/apps/shop/restart', {}));
  await ok(one.admin('POST', '/v1/apps/shop/stop', {}));
  await ok(bob('POST', '/v1/apps/shop/start', {}));
  const { history } = await ok(ann('GET', '/v1/apps/shop/history'));
  const named = history.filter(({ by }) => by).map(({ by, kind }) => `${by} ${kind}`);
  expect(named.sort()).toEqual([
    'admin stopping',
    'ann message',
    'ann run',
    'ann spec',
    'bob flex',
    'bob restart',
    'bob run',
  ]);
  expect(history.length).toBeGreaterThan(named.length);
});

test('a token for some clusters neither sends an app to another nor changes one there', async () => {
  const one = functionsOn(newWorld());
  const ann = one.as(await issue(one, 'ann', { clusters: ['dev*'] }));
  const refused = async (...call) =>
    expectProblem(await ann(...call), 403, 'forbidden', /clusters dev\*, and not prod/);
  await refused('PUT', '/v1/apps/shop', specOf('prod'));
  await refused('PUT', '/v1/apps/shop?dryRun=true', specOf('prod'));
  await refused('POST', '/v1/apps/shop/start', specOf('prod'));
  await ok(ann('PUT', '/v1/apps/shop', specOf('dev2')));
  await ok(ann('POST', '/v1/apps/shop/kill', {}));

  await ok(one.admin('PUT', '/v1/apps/shop', specOf('prod')));
  await refused('POST', '/v1/apps/shop/start', {});
  await refused('PUT', '/v1/apps/shop', specOf('dev2'));
  await refused('DELETE', '/v1/apps/shop');
  await ok(one.admin('POST', '/v1/apps/shop/start', {}));
  // It would run the token's own revision there.
  await refused('POST', '/v1/apps/shop/rollback', {});
  expect(await ok(ann('GET', '/v1/apps/shop'))).toMatchObject({ cluster: 'prod', revision: 2 });
});
