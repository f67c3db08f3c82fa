import { expect, test } from 'vitest';
import { newWebhookSecret } from '../../lib/protocol/signing.ts';
import { unpack } from '../../lib/store/log/codec.ts';
import { isWrite } from '../store/wire.ts';
import { worlds } from '../store/world.ts';
import { SECRET } from '../support/bin.ts';
import { expectProblem, ok } from './api.ts';
import { functionsOn, specOf } from './in-process.ts';

const newWorld = worlds();
const PATH = '/v1/webhook-secrets';

const create = ({ admin }, cluster) => ok(admin('POST', PATH, { cluster }));
const list = async ({ admin }) => (await ok(admin('GET', PATH))).secrets;
const rmOf = ({ signing }, { secret, cluster }) => signing(secret, cluster);
const polls = async (functions, made) =>
  (await rmOf(functions, made)('poll', { cluster: made.cluster })).status;

async function shopOn({ admin }, cluster) {
  return {
    app: 'shop',
    run: (await ok(admin('POST', '/v1/apps/shop/start', specOf(cluster)))).run,
  };
}

test("a cluster's secret is not in the table, and lasts as long as its root", async () => {
  const world = newWorld();
  const old = await create(functionsOn(world), 'east');
  const [raw] = await world.items();
  expect(JSON.stringify([raw, unpack(raw.data)])).not.toContain(old.secret.slice(6));

  const root = newWebhookSecret();
  const both = functionsOn(world, { webhookSecret: `${root},${SECRET}` });
  const made = await create(both, 'east');
  const all = [old, made, { secret: SECRET, cluster: 'east' }, { secret: root, cluster: 'east' }];
  const statuses = (functions) => Promise.all(all.map((each) => polls(functions, each)));
  expect(await statuses(both)).toEqual([200, 200, 200, 200]);
  const [newRoot, oldRoot, ...own] = await list(both);
  expect(own.map(({ root }) => root)).toEqual([oldRoot.id, newRoot.id]);
  expectProblem(await both.admin('DELETE', `${PATH}/${oldRoot.id}`), 409, 'wrong-state', /root/);

  const after = functionsOn(world, { webhookSecret: root });
  expect(await statuses(after)).toEqual([401, 200, 401, 200]);
  expect((await list(after)).map(({ accepted }) => accepted)).toEqual([true, false, true]);
});

test('a secret is retired only once neither a sidecar nor a run needs it', async () => {
  const one = functionsOn(newWorld());
  const [old, next] = [await create(one, 'east'), await create(one, 'east')];
  const shop = await shopOn(one, 'east');
  const takeOver = async (made, fields) => {
    const { epoch } = await ok(rmOf(one, made)('epoch', { cluster: 'east' }));
    await ok(rmOf(one, made)('events', { ...shop, epoch, ...fields }));
  };
  const retire = () => one.admin('DELETE', `${PATH}/${old.id}`);
  await takeOver(old);
  expectProblem(await retire(), 409, 'wrong-state', /by the sidecar of east, shop\./);
  await takeOver(next, { resealing: true });
  expectProblem(await retire(), 409, 'wrong-state', /by shop\./);
  await ok(rmOf(one, next)('events', shop));
  expect(await list(one)).toMatchObject([
    { sidecars: [], apps: [] },
    { id: old.id, sidecars: [], apps: [] },
    { id: next.id, sidecars: ['east'], apps: ['shop'] },
  ]);
  await ok(retire());
  expect([await polls(one, old), await polls(one, next)]).toEqual([401, 200]);
  expect((await retire()).status).toBe(404);
  await ok(one.admin('DELETE', `${PATH}/${next.id}?force=true`));
  expect(await polls(one, next)).toBe(401);
});

test('a cluster has at most three', async () => {
  const one = functionsOn(newWorld());
  for (const cluster of ['east', 'east', 'east', 'west']) await create(one, cluster);
  expectProblem(await one.admin('POST', PATH, { cluster: 'east' }), 409, 'wrong-state', /Retire/);
});

test('a held poll that outlasts its secret is refused', async () => {
  const world = newWorld();
  const [here, there] = [functionsOn(world), functionsOn(world)];
  const made = await create(here, 'east');
  world.clock.held = true;
  const poll = rmOf(there, made)('poll', { cluster: 'east', waitMs: 25_000 });
  await world.asleep();
  await ok(here.admin('DELETE', `${PATH}/${made.id}`));
  await shopOn(here, 'east');
  world.clock.advance(5000);
  expectProblem(await poll, 401, 'unauthorized', /retired/);
});

test('the root costs a webhook no read, an own secret one in 5 s, and neither a write', async () => {
  const world = newWorld();
  const one = functionsOn(world);
  const [made, shop] = [await create(one, 'east'), await shopOn(one, 'east')];
  const cold = functionsOn(world);
  const costOf = async (secret) => {
    const calls = await cold.store.wire.during(async () => {
      for (let i = 0; i < 10; i++) {
        await ok(cold.signing(secret, 'east')('events', shop));
        world.clock.advance(1000);
      }
    });
    expect(calls.filter((call) => isWrite(call) && call.pk !== 'liveness')).toEqual([]);
    return calls.filter(({ pk }) => pk === 'access').length;
  };
  expect([await costOf(SECRET), await costOf(made.secret)]).toEqual([0, 2]);
});

test('an app that has moved is closed to its last cluster, which learns only that its run is over', async () => {
  const one = functionsOn(newWorld());
  const [east, west] = [rmOf(one, await create(one, 'east')), rmOf(one, await create(one, 'west'))];
  const first = await shopOn(one, 'east');
  await ok(east('events', { ...first, epoch: 1 }));
  await ok(one.admin('POST', '/v1/apps/shop/kill', {}));
  await ok(one.admin('PUT', '/v1/apps/shop', specOf('west')));
  // The run is still east's, whatever the spec says of the next.
  expect((await west('events', first)).status).toBe(403);
  await ok(east('events', first));

  const second = await shopOn(one, 'west');
  await ok(west('events', { ...second, epoch: 9, checkpoint: [{ key: 'k', value: 'v' }] }));
  for (const name of ['events', 'resume', 'endpoints']) {
    const stale = await east(name, { ...first, epoch: 1 });
    expectProblem(stale, 409, 'wrong-run', /not the run/);
    expect(stale.text).not.toContain(second.run);
    expect((await east(name, { ...second, epoch: 99 })).status).toBe(403);
  }
  expect(await ok(east('poll', { cluster: 'east', all: true }))).toEqual({ apps: [] });
  await ok(west('events', { ...second, epoch: 9 }));
});

test('under the root secret too, a moved app does not fence the sidecar of its last cluster', async () => {
  const one = functionsOn(newWorld());
  const [east, west] = ['east', 'west'].map((cluster) => one.signing(SECRET, cluster));
  const first = await shopOn(one, 'east');
  await ok(one.admin('POST', '/v1/apps/shop/kill', {}));
  const second = await shopOn(one, 'west');
  await ok(west('events', { ...second, epoch: 9 }));
  for (const name of ['events', 'resume', 'endpoints']) {
    expectProblem(await east(name, { ...first, epoch: 1 }), 409, 'wrong-run', /./);
    expectProblem(await west(name, { ...first, epoch: 1 }), 409, 'stale-epoch', /./);
    // The header is not signed, so it gets nobody past the fence of a run that goes on.
    expectProblem(await east(name, { ...second, epoch: 1 }), 409, 'stale-epoch', /./);
  }
});

test('a run that began during a rotation needs the new secret', async () => {
  const one = functionsOn(newWorld());
  const [made, shop] = [await create(one, 'east'), await shopOn(one, 'east')];
  const checkpoint = [{ key: 'k', value: 'sealed' }];
  await ok(rmOf(one, made)('events', { ...shop, checkpoint, resealing: true }));
  await ok(rmOf(one, made)('events', shop));
  expect((await list(one)).map(({ apps }) => apps)).toEqual([[], ['shop']]);
});
