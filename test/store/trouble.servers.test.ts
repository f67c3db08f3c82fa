// Outages, and one caller's or app's trouble, which must not become another's.
import { describe, expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { pause } from '../../lib/base/clock.ts';
import { STEP_DEADLINE_MS, TICK_RETRY_MS, UPKEEP_RETRY_MS } from '../../lib/store/limits.ts';
import { callSidecar, storeAnswer } from '../../lib/store/sidecars/relay.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { HOUR, MINUTE } from './clock.ts';
import { create, createIdle, enter, enterEach, pad, range, remove, resize } from './steps.ts';
import { loseReply, refuse, throttle } from './wire.ts';
import { EAGER, listed, UNAVAILABLE, worlds } from './world.ts';

const newWorld = worlds();
const COMMIT = /PutItem log#/;
const cluster = 'default';
const names = ({ apps }) => apps.map(({ app }) => app);

async function warm(options = {}) {
  const world = newWorld();
  const store = world.store(options);
  await createIdle(store, 'shop');
  await world.settle();
  return { world, store };
}

describe('with the store out of reach', () => {
  test('a queue does not wait out one timeout after another', async () => {
    const { world, store } = await warm();
    store.wire.always(/./, (send, call) =>
      pause(world.clock, STEP_DEADLINE_MS / 2).then(() => refuse(send, call)),
    );
    const start = world.clock.now();
    const outcomes = await Promise.all(range(50).map((i) => enter(store, i).catch((e) => e)));
    expect(outcomes).toMatchObject(range(50).map(() => UNAVAILABLE));
    expect(world.clock.now() - start).toBeLessThan(2 * STEP_DEADLINE_MS);
    store.wire.heal();
    await enter(store, 'after');
    expect(await world.ledger()).toEqual(['after']);
  });

  test('a writer that always loses gives up at its deadline', async () => {
    const { world, store } = await warm();
    const rival = world.store();
    store.wire.always(COMMIT, (send) => enter(rival, 'x').then(send));
    await expect(enter(store, 'a')).rejects.toThrow('other writers keep changing the app');
    expect(await world.ledger()).not.toContain('a');
  });
});

describe('steps', () => {
  test('none waits for the markers that it drops to be deleted', async () => {
    const { world, store } = await warm();
    let letThrough;
    const held = new Promise((resolve) => (letThrough = resolve));
    store.wire.before(/DeleteItem apps/, () => held);
    await remove(store, 'shop');
    expect(await world.items('apps')).toHaveLength(1);
    letThrough();
    await world.settle();
    expect(await world.items('apps')).toEqual([]);
  });

  test('one that waits behind a failed commit gets its own try', async () => {
    const { world, store } = await warm();
    store.wire.on(COMMIT, throttle, 3);
    const [first, second] = [enter(store, 'a'), enter(store, 'b')];
    await Promise.all([expect(first).rejects.toThrow('ThrottlingException'), second]);
    expect(await world.ledger()).toEqual(['b']);
  });

  test('one that cannot fit an item fails alone', async () => {
    const { world, store } = await warm();
    const steps = [
      enter(store, 'a'),
      enter(store, 'b'),
      pad(store, 'row', 600_000),
      enter(store, 'c'),
    ];
    const outcomes = await Promise.all(
      steps.map((step) =>
        step.then(
          () => 'ok',
          (e) => e.kind,
        ),
      ),
    );
    expect(outcomes).toEqual(['ok', 'ok', 'too-large', 'ok']);
    expect(await world.ledger()).toEqual([...'abc']);
  });

  test('one that never gets further fails instead of spinning', async () => {
    const { store } = await warm();
    let turns = 0;
    const stuck = () => (++turns < 100 ? { rest: stuck } : { result: undefined });
    await expect(store.update('shop', stuck)).rejects.toThrow('made no progress');
  });

  test('a large one whose follow-through fails is acknowledged, and a tick finishes it', async () => {
    const { world, store } = await warm();
    store.wire.after(COMMIT, async () => store.wire.always(COMMIT, refuse));
    expect((await resize(store, 'shop', 2000)).state.size('instances')).toBeLessThan(2000);
    expect(world.reported.splice(0)).toMatchObject([UNAVAILABLE]);
    await runTicks(world.store());
    expect((await world.cold()).size('instances')).toBe(2000);
  });

  test('one that landed unbeknown ends a long poll when its repeat finds it', async () => {
    const { world, store } = await warm({ exclusive: true });
    world.clock.held = true;
    let reply;
    const polled = poll(store, { cluster, waitMs: 20_000 }).then((given) => (reply = given));
    await world.asleep();
    store.wire.on(/GetItem head#/, loseReply);
    await expect(resize(store, 'shop', 1, 'key')).rejects.toMatchObject(UNAVAILABLE);
    await resize(store, 'shop', 1, 'key');
    await expect.poll(() => reply).toBeDefined();
    expect(names(await polled)).toEqual(['shop']);
  });
});

describe('ticks, polls and the list', () => {
  async function three(rest = {}) {
    const world = newWorld();
    for (const app of 'abc') await create(world.store(), app, { instances: 1, ...rest });
    return { world, store: world.store() };
  }

  test('an app that cannot be read stops no other', async () => {
    const { world, store } = await three({ lifetime: '1m' });
    await world.reformat('log#a');
    expect(names(await poll(store, { cluster }))).toEqual([...'bc']);
    expect(names(await poll(store, { cluster, all: true }))).toEqual([...'bc']);
    expect(await listed(store)).toEqual([...'bc']);
    world.clock.advance(MINUTE);
    expect(await runTicks(store)).toEqual({ apps: 2, nextDue: world.clock.now() + TICK_RETRY_MS });
    expect(world.reported.splice(0)).toMatchObject(range(4).map(() => ({ kind: 'internal' })));
  });

  test("a throttled app holds up no other's commands, but no list is given in part", async () => {
    const { world, store } = await three();
    store.wire.always(/log#a/, throttle);
    expect(names(await poll(store, { cluster }))).toEqual([...'bc']);
    expect(world.reported.splice(0)).toMatchObject([UNAVAILABLE]);
    await expect(poll(store, { cluster, all: true })).rejects.toMatchObject(UNAVAILABLE);
    await expect(listed(store)).rejects.toMatchObject(UNAVAILABLE);
  });

  test.each([/Query timer#0/, /liveness/, /BatchWriteItem/])(
    'a poll gives its commands although %s fails',
    async (pattern) => {
      const { world, store } = await three();
      await store.table.put({ pk: 'commands#default#0', sk: '~log#stale', at: 0 });
      store.wire.always(pattern, throttle);
      expect(names(await poll(store, { cluster }))).toEqual([...'abc']);
      expect(world.reported.splice(0)[0]).toMatchObject(UNAVAILABLE);
    },
  );

  test('an app may be named like a property of every object', async () => {
    const store = newWorld().store();
    await create(store, 'constructor', { instances: 1 });
    expect(names(await poll(store, { cluster, seen: {} }))).toEqual(['constructor']);
  });

  test('a long poll ends when its caller goes', async () => {
    const { world, store } = await warm();
    world.clock.held = true;
    const caller = new AbortController();
    const polled = poll(store, { cluster, waitMs: 20_000 }, caller.signal);
    await world.asleep();
    caller.abort();
    expect(await polled).toEqual({ apps: [] });
  });

  test('a commit made while a long poll is looking is not missed', async () => {
    const { world, store } = await warm({ exclusive: true });
    world.clock.held = true;
    let committed;
    store.wire.on(
      /Query commands#/,
      async (send) => {
        const reply = await send();
        await (committed ??= resize(store, 'shop', 1));
        return { ...reply, items: [] };
      },
      4,
    );
    expect(names(await poll(store, { cluster, waitMs: 20_000 }))).toEqual(['shop']);
  });

  test('logs reach their reader although tidying up fails', async () => {
    const { world, store } = await warm();
    store.wire.always(/(DeleteItem|Query) log-answers/, throttle);
    store.wire.after(/PutItem commands#/, async () => {
      const { logs } = await poll(store, { cluster });
      await storeAnswer(store, 'logs', { id: logs[0].id, chunks: [] });
    });
    const wanted = { app: 'shop', run: 'r', reads: [], tailBytes: 1, waitMs: 0 };
    expect((await callSidecar(store, cluster, 'logs', wanted)).chunks).toEqual([]);
    expect(world.reported.splice(0)).toHaveLength(2);
  });
});

describe('upkeep', () => {
  test('its failure fails no step, and it is tried again after a while', async () => {
    const { world } = await warm();
    const store = world.store({ upkeep: EAGER });
    store.wire.on(/PutItem snapshot#/, throttle);
    await enterEach(store, 'ab');
    await world.settle();
    expect(world.reported.splice(0)).toMatchObject([UNAVAILABLE]);
    world.clock.advance(UPKEEP_RETRY_MS);
    await enter(store, 'c');
    await world.settle();
    expect(await world.head()).toMatchObject({ version: 5, floor: 5 });
  });

  test("it deletes the app's leftover entry in the list, and nobody else's", async () => {
    const { world, store } = await warm();
    await create(store, 'shop-2');
    store.wire.on(/DeleteItem apps/, refuse);
    await remove(store, 'shop');
    await world.settle();
    expect(world.reported.splice(0)).toMatchObject([UNAVAILABLE]);
    expect(await listed(store)).toEqual(['shop-2']);
    world.clock.advance(HOUR + 1);
    await runTicks(store);
    await world.settle();
    expect((await world.items('apps')).map(({ app }) => app)).toEqual(['shop-2']);
  });
});
