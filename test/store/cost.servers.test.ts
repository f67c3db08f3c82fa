// What each operation asks of DynamoDB, counted in calls.
import { expect, test, vi } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import { readHistory } from '../../lib/store/log/history.ts';
import { nextEpoch } from '../../lib/store/sidecars/epochs.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { MINUTE } from './clock.ts';
import { create, createIdle, dump, enter, pad, post, range, resize } from './steps.ts';
import { isWrite } from './wire.ts';
import { EAGER, listed, worlds } from './world.ts';

const newWorld = worlds();
const cluster = 'default';

test('reads, refusals and steps that change nothing write nothing', async () => {
  const world = newWorld();
  await createIdle(world.store(), 'shop');
  const store = world.store({ upkeep: EAGER });
  await store.read('shop');
  await store.read('unknown');
  await listed(store);
  await readHistory(store, 'shop', { after: 0, limit: 10, waitMs: 0 });
  await post(store, 'shop');
  await resize(store, 'shop', 0);
  await expect(enter(store, 'a', { app: 'unknown' })).rejects.toMatchObject({ kind: 'not-found' });
  await world.settle();
  expect(store.wire.calls.filter(isWrite)).toEqual([]);
});

test('a tick with nothing due writes only its liveness, once a minute', async () => {
  const world = newWorld();
  await create(world.store(), 'shop', { lifetime: '1h' });
  const store = world.store();
  for (const ms of [0, 1, MINUTE]) {
    world.clock.advance(ms);
    await runTicks(store);
  }
  expect(store.wire.calls.filter(isWrite).map(({ pk }) => pk)).toEqual(['liveness', 'liveness']);
});

test('ticks and polls read no more with 60 idle apps than with one', async () => {
  const world = newWorld();
  const writer = world.store();
  const cost = async () => {
    await world.settle();
    world.clock.advance(MINUTE);
    const store = world.store();
    let largestPage = 0;
    store.wire.always(/Query/, async (send) => {
      const reply = await send();
      largestPage = Math.max(largestPage, JSON.stringify(reply.items).length);
      return reply;
    });
    await runTicks(store);
    await poll(store, { cluster });
    return { calls: store.wire.calls.length, readUnitsOfAQuery: Math.ceil(largestPage / 4096) };
  };
  await createIdle(writer, 'first', { lifetime: '1d' });
  const withOne = await cost();
  for (const i of range(60)) await createIdle(writer, `app-${i}`, { lifetime: '1d' });
  expect(await cost()).toEqual(withOne);
});

test('an epoch costs an idle poll one read, however long it holds', async () => {
  const world = newWorld();
  const store = world.store();
  const epoch = await nextEpoch(store, cluster);
  const calls = await store.wire.during(() => poll(store, { cluster, epoch, waitMs: 5_000 }));
  expect(calls.filter(({ pk }) => pk === 'liveness').length).toBeGreaterThan(4);
  expect(calls.filter(({ pk }) => pk === 'epoch')).toHaveLength(1);
});

test('an idle minute costs under 150 reads, and the same while apps wait for room', async () => {
  const world = newWorld();
  const [writer, store] = [world.store(), world.store()];
  const seen = {};
  const minute = async () => {
    const calls = await store.wire.during(async () => {
      for (const waitMs of [25_000, 25_000, 10_000]) await poll(store, { cluster, seen, waitMs });
      await runTicks(store);
    });
    await world.settle();
    return calls.filter((call) => !isWrite(call)).length;
  };
  await minute();
  const alone = await minute();
  for (const i of range(30)) {
    const { state } = await create(writer, `app-${i}`, { instances: 1 });
    seen[`app-${i}`] = commandsAfter(state, undefined).cursor;
  }
  await minute();
  expect([alone < 150, await minute()]).toEqual([true, alone]);
});

test("an idle poll learns within a second of another instance's command, and of its timer", async () => {
  const world = newWorld();
  const [writer, store] = [world.store(), world.store()];
  await createIdle(writer, 'shop');
  await createIdle(writer, 'brief');
  await world.settle();
  world.clock.held = true;
  const changes = {
    shop: () => resize(writer, 'shop', 1),
    brief: () => create(writer, 'brief', { lifetime: '62s' }),
  };
  const seen = {};
  for (const [app, change] of Object.entries(changes).reverse()) {
    world.clock.advance(MINUTE);
    const polled = poll(store, { cluster, seen, waitMs: 25_000 });
    await world.asleep();
    await change();
    for (let second = 0; second < (app === 'brief' ? 2 : 1); second++) {
      await world.asleep();
      world.clock.advance(1000);
    }
    expect((await polled).apps).toMatchObject([{ app }]);
    await post(writer, app, [{ type: 'rm-ended', state: 'killed', message: '' }]);
    await world.settle();
  }
});

test('a commit wakes the polls only if it has a new command for them', async () => {
  const store = newWorld().store();
  const { state } = await create(store, 'shop', { instances: 2 });
  const notify = vi.spyOn(store.notifier, 'notify');
  await post(
    store,
    'shop',
    [{ type: 'waiting', reason: 'full' }],
    commandsAfter(state, undefined).cursor,
  );
  expect(notify).not.toHaveBeenCalledWith(`cluster ${cluster}`);
  await resize(store, 'shop', 3);
  expect(notify).toHaveBeenCalledWith(`cluster ${cluster}`);
});

test('a change that finds its cache behind costs one more write and three more reads', async () => {
  const callsForEach = async (instances) => {
    const world = newWorld();
    const stores = range(instances).map(() => world.store());
    await create(stores[0]);
    for (const store of stores) await enter(store, 'warm');
    await world.settle();
    const before = stores.map(({ wire }) => wire.calls.length);
    for (let n = 0; n < 20; n++) await enter(stores[n % instances], `entry-${n}`);
    await world.settle();
    const calls = stores.flatMap(({ wire }, n) => wire.calls.slice(before[n]));
    const writes = calls.filter(isWrite).length;
    return { writes: writes / 20, reads: (calls.length - writes) / 20 };
  };
  expect(await callsForEach(1)).toEqual({ writes: 1, reads: 2 });
  expect(await callsForEach(4)).toEqual({ writes: 2, reads: 5 });
});

test('a cache that is far behind loads the snapshot, not all the commits since', async () => {
  const world = newWorld();
  const [behind, writer] = [world.store(), world.store()];
  await create(behind);
  for (const i of range(14)) await pad(writer, 'row', 120_000 + 4 * Number(i));
  await world.settle();
  const calls = await behind.wire.during(() => behind.read('shop'));
  expect(calls.map(({ pk }) => pk)).toContain('snapshot#shop');
  expect(dump(behind.cache.states.get('shop').state)).toBe(dump(await writer.read('shop')));
});
