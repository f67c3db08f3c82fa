// The nine rules of docs/internals/store.md. Each test fails if its rule's code is taken out.
import { describe, expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { start } from '../../lib/state/steps/lifecycle.ts';
import { order } from '../../lib/state/steps/order.ts';
import { Cache } from '../../lib/store/cache.ts';
import { MARKER_GRACE_MS } from '../../lib/store/limits.ts';
import { raiseFloor } from '../../lib/store/log/head.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { atOnce, HOUR, MINUTE } from './clock.ts';
import {
  create,
  createIdle,
  dump,
  end,
  enter,
  enterEach,
  ledger,
  pad,
  range,
  remove,
  resize,
} from './steps.ts';
import { dropItem, isWrite, loseReply, refuse, throttle } from './wire.ts';
import { EAGER, UNAVAILABLE, type World } from './world.ts';

const COMMIT = /PutItem log#/;
const TAIL = /Query log#/;
const CHUNK = /PutItem snapshot#/;
const cluster = 'default';

/** Two instances, both warm at version 2. */
async function pair(world: World) {
  const [a, b] = [world.store(), world.store()];
  await createIdle(a, 'shop');
  await b.read('shop');
  await world.settle();
  return { world, a, b };
}

export function nineRules(newWorld: () => World) {
  describe('rule 1: a trimmed slot', () => trimmedSlot(newWorld));
  describe('rule 2: at or below the floor means unknown', () => unknownOutcome(newWorld));
  describe('rule 3: readers against trimming', () => readersAndTrims(newWorld));
  describe('rule 4: a version without the one before', () => gaps(newWorld));
  describe('rule 5: versions never restart', () => versions(newWorld));
  describe('rule 6: a write that timed out', () => timeouts(newWorld));
  describe('rule 7: wake-ups', () => wakeUps(newWorld));
  describe('rule 8: hot partitions', () => hotPartitions(newWorld));
  describe('rule 9: a shared cache', () => sharedCache(newWorld));
}

function trimmedSlot(newWorld: () => World) {
  test('a put that lands in one is not acknowledged, and the next trim removes it', async () => {
    const { world, a, b } = await pair(newWorld());
    a.wire.before(COMMIT, () => enterEach(b, 'xy').then(() => world.compact()));
    await expect(enter(a, 'a')).rejects.toMatchObject(UNAVAILABLE);
    expect(await world.versions()).toEqual([3]);
    expect(await world.ledger()).toEqual([...'xy']);

    await enter(a, 'a');
    await world.compact({ keptCommits: 1 });
    expect(await world.versions()).toEqual([5]);
    expect(await world.ledger()).toEqual([...'xya']);
  });

  test('the floor is raised before anything is deleted', async () => {
    const { world, a, b } = await pair(newWorld());
    await enterEach(b, 'xy');
    let outcome;
    b.wire.after(
      /BatchWriteItem log#/,
      async () => (outcome = await enter(a, 'a').catch((e) => e)),
    );
    await world.compact({}, b);
    expect(outcome).toMatchObject(UNAVAILABLE);
  });

  test('the floor never falls, and never passes the snapshot', async () => {
    const { world, a } = await pair(newWorld());
    await world.compact();
    await enter(a, 'a');
    for (const floor of [1, 3]) await raiseFloor(a.table, 'shop', floor);
    expect(await world.head()).toMatchObject({ floor: 2, version: 2 });
  });
}

function unknownOutcome(newWorld: () => World) {
  test('a commit that is inside the snapshot is not decided again', async () => {
    const { world, a } = await pair(newWorld());
    a.wire.after(COMMIT, () => world.compact());
    await expect(enter(a, 'a')).rejects.toThrow('It is not known');
    expect(await world.ledger()).toEqual(['a']);
  });

  test("nor is one whose resend meets another writer's stray", async () => {
    const { world, a, b } = await pair(newWorld());
    a.wire.on(COMMIT, async (send, call) => {
      await send();
      await world.compact();
      await enter(b, 'stray').catch(() => {});
      return refuse(send, call);
    });
    await expect(enter(a, 'a')).rejects.toThrow('It is not known');
    expect(await world.ledger()).toEqual(['a']);
  });

  test('a repeat finds its key in the state', async () => {
    const { world, a } = await pair(newWorld());
    a.wire.after(COMMIT, () => world.compact());
    await expect(enter(a, 'a', { once: true })).rejects.toMatchObject(UNAVAILABLE);
    expect((await enter(a, 'a', { once: true })).result.version).toBe(3);
    expect(await world.ledger()).toEqual(['a']);
  });
}

function readersAndTrims(newWorld: () => World) {
  test('a tail that was trimmed just before it was read is not taken for the end', async () => {
    const { world, a, b } = await pair(newWorld());
    await enterEach(b, 'xy');
    a.wire.before(TAIL, () => world.compact());
    expect(ledger(await a.read('shop'))).toEqual([...'xy']);
  });

  test('a missing chunk restarts the load', async () => {
    const { world, b } = await pair(newWorld());
    await enter(b, 'x');
    await world.snapshot();
    const reader = world.store();
    reader.wire.before(/GetItem snapshot#/, () => enter(b, 'y').then(() => world.snapshot()));
    expect(dump(await reader.read('shop'))).toBe(dump(await b.read('shop')));
  });

  test('a slow snapshot does not move the head back', async () => {
    const { world, a, b } = await pair(newWorld());
    a.wire.after(CHUNK, () => enter(b, 'x').then(() => world.compact()));
    await world.compact({}, a);
    expect(await world.head()).toMatchObject({ version: 3 });
    expect(await world.ledger()).toEqual(['x']);
  });

  test('the chunks of a newer snapshot survive while it is being written', async () => {
    const { world, a, b } = await pair(newWorld());
    const older = world.store();
    await older.read('shop');
    await enter(b, 'x');
    older.wire.on(TAIL, async (send) => ({ ...(await send()), items: [] }));
    a.wire.after(CHUNK, () => world.snapshot(older));
    await world.compact({}, a);
    expect(await world.ledger()).toEqual(['x']);
  });

  test('two snapshots of one version share no chunk', async () => {
    const { world, a } = await pair(newWorld());
    a.wire.before(CHUNK, () => world.snapshot());
    await world.snapshot(a);
    expect(await world.items('snapshot#')).toHaveLength(2);
  });
}

function gaps(newWorld: () => World) {
  test('a gap is read again', async () => {
    const { a, b } = await pair(newWorld());
    await resize(b, 'shop', 1);
    await enter(b, 'x');
    a.wire.on(TAIL, dropItem(0));
    expect(dump(await a.read('shop'))).toBe(dump(await b.read('shop')));
  });

  test('a gap that stays is never skipped', async () => {
    const { a, b } = await pair(newWorld());
    await enterEach(b, 'xyz');
    a.wire.always(TAIL, dropItem(1));
    await expect(a.read('shop')).rejects.toThrow('could not be read whole');
  });
}

function versions(newWorld: () => World) {
  test('a cache of the destroyed app cannot write into the new one', async () => {
    const { world, a, b } = await pair(newWorld());
    await enter(a, 'old');
    const destroyed = await remove(b, 'shop');
    world.clock.advance(HOUR + 1);
    await runTicks(b);
    await world.settle();
    const created = await create(world.store());
    expect(created.state.version).toBeGreaterThan(destroyed.state.version);
    await enter(a, 'new');
    expect(await world.ledger()).toEqual(['new']);
    expect((await world.cold()).app.run).toBe(created.state.app.run);
  });
}

function timeouts(newWorld: () => World) {
  test('it counts once if it had landed', async () => {
    const { world, a } = await pair(newWorld());
    a.wire.on(COMMIT, loseReply);
    await enter(a, 'a');
    expect(await world.ledger()).toEqual(['a']);
  });

  test.each(['before', 'after'])('it counts once if it lands %s the resend', async (when) => {
    const { world, a } = await pair(newWorld());
    a.wire[when](COMMIT, a.wire.delay(COMMIT));
    const calls = await a.wire.during(() => enter(a, 'a'));
    const [first, second] = calls.filter(isWrite);
    expect(second.args).toEqual(first.args);
    expect(await world.ledger()).toEqual(['a']);
  });

  test('it is decided again if another writer filled the slot', async () => {
    const { world, a, b } = await pair(newWorld());
    const land = a.wire.delay(COMMIT);
    a.wire.before(COMMIT, () => enter(b, 'x').then(land));
    await enter(a, 'a');
    expect(await world.ledger()).toEqual([...'xa']);
  });

  test('out of tries it is unknown, and a repeat with its key counts once', async () => {
    const { world, a } = await pair(newWorld());
    const land = a.wire.delay(COMMIT);
    a.wire.always(COMMIT, refuse);
    await expect(enter(a, 'a', { once: true })).rejects.toMatchObject(UNAVAILABLE);
    a.wire.heal();
    a.wire.before(COMMIT, land);
    await enter(a, 'a', { once: true });
    expect(await world.ledger()).toEqual(['a']);
  });
}

function wakeUps(newWorld: () => World) {
  test('a writer that dies just after its commit has left its wake-ups', async () => {
    const world = newWorld();
    const dying = world.store();
    dying.wire.after(COMMIT, async () => dying.wire.always(/./, refuse));
    await expect(create(dying, 'shop', { lifetime: '1m' })).rejects.toMatchObject(UNAVAILABLE);
    expect((await poll(world.store(), { cluster })).apps).toHaveLength(1);
    world.clock.advance(MINUTE);
    await runTicks(world.store());
    expect((await world.cold()).active).toBe(false);
  });

  test('no commit follows a wake-up that could not be written', async () => {
    const { world, a } = await pair(newWorld());
    a.wire.on(/PutItem commands#/, throttle);
    await expect(resize(a, 'shop', 1)).rejects.toMatchObject(UNAVAILABLE);
    expect(await world.versions()).toEqual([1, 2]);
  });

  test('within its grace, a wake-up that is ahead of the log is left alone', async () => {
    const { world, a, b } = await pair(newWorld());
    a.wire.before(COMMIT, () => poll(b, { cluster }));
    await resize(a, 'shop', 1);
    expect(await world.versions()).toEqual([1, 2, 3]);
    expect((await poll(b, { cluster })).apps).toHaveLength(1);
  });

  test('after it, the slot is filled first, so a paused writer cannot commit without one', async () => {
    const world = newWorld();
    const [paused, ticker] = [world.store(), world.store()];
    paused.wire.before(COMMIT, () => {
      world.clock.advance(MINUTE);
      return runTicks(ticker);
    });
    // Its deadline has passed, so having lost the slot it gives up.
    await expect(create(paused, 'shop', { lifetime: '1m' })).rejects.toMatchObject(UNAVAILABLE);
    expect(await world.cold()).toMatchObject({ version: 1, exists: false });
    await world.settle();
    expect(await world.items('timer#')).toEqual([]);
  });

  test('a writer that dies before its commit leaves nothing for long', async () => {
    const world = newWorld();
    const dying = world.store();
    dying.wire.always(COMMIT, refuse);
    await expect(create(dying)).rejects.toMatchObject(UNAVAILABLE);
    world.clock.advance(MARKER_GRACE_MS);
    expect(await poll(world.store(), { cluster })).toEqual({ apps: [] });
    expect(await poll(world.store(), { cluster, all: true })).toEqual({ apps: [] });
    await world.settle();
    expect((await world.items()).map(({ pk }) => pk).join(' ')).toBe(
      'head#shop liveness liveness liveness log#shop',
    );
  });

  test('a late delete of an old wake-up cannot take its successor', async () => {
    const { world, a, b } = await pair(newWorld());
    await resize(a, 'shop', 1);
    const again = (draft) => start(draft, 'second');
    a.wire.before(/DeleteItem commands#/, () => b.update('shop', order('shop', again)));
    await end(a, 'shop');
    await world.settle();
    expect((await poll(b, { cluster })).apps).toEqual([{ app: 'shop', run: 'second' }]);
  });
}

function hotPartitions(newWorld: () => World) {
  test('wake-ups are spread over a fixed few shards', async () => {
    const world = newWorld();
    const store = world.store();
    for (const i of range(12)) await create(store, `app-${i}`, { lifetime: '1h' });
    for (const kind of ['timer#', 'commands#']) {
      expect(new Set((await world.items(kind)).map(({ pk }) => pk)).size).toBe(4);
    }
  });

  test('a tick starts from the oldest, so it finds a wake-up written for the past', async () => {
    const world = newWorld();
    const ticker = world.store();
    const behind = world.clock.now();
    world.clock.advance(HOUR);
    await runTicks(ticker);
    const { id, random } = world.clock;
    const slow = world.store({ clock: { now: () => behind, after: atOnce, id, random } });
    await create(slow, 'shop', { lifetime: '1m' });
    expect((await runTicks(ticker)).apps).toBe(1);
  });

  test("a busy app's wake-ups stay set: a step is one put, and a read of its parent and of the head", async () => {
    const store = newWorld().store();
    await create(store, 'shop', { instances: 1, lifetime: '1h' });
    const calls = await store.wire.during(async () => {
      await resize(store, 'shop', 2);
      await create(store, 'shop', { instances: 1, lifetime: '2h' });
    });
    const step = ['PutItem log#shop', 'GetItem log#shop', 'GetItem head#shop'];
    expect(calls.map(({ op, pk }) => `${op} ${pk}`)).toEqual([...step, ...step]);
  });

  test('chunks have a partition of their own, and are paced', async () => {
    const world = newWorld();
    const store = world.store({ upkeep: { ...EAGER, minTailUnits: Infinity } });
    await create(store);
    for (const row of range(5)) await pad(store, row, 120_000);
    const puts = [];
    store.wire.always(CHUNK, (send, { args: [chunk] }) => {
      puts.push({ at: world.clock.now(), units: chunk.data.length / 1024 });
      return send();
    });
    await world.snapshot(store);
    expect(puts[1].at - puts[0].at).toBeGreaterThanOrEqual(puts[0].units);
  });

  test('a snapshot waits until the tail has cost twice what the last one did', async () => {
    const world = newWorld();
    const store = world.store({ upkeep: { ...EAGER, minTailUnits: 5 } });
    await create(store);
    await pad(store, 'row', 20_000);
    await world.settle();
    const { version, units } = await world.head();
    await enterEach(store, range(2 * units));
    await world.settle();
    expect((await world.head()).version).toBe(version);
    await enter(store, 'last');
    await world.settle();
    expect((await world.head()).version).toBe(version + 2 * units + 1);
  });
}

function sharedCache(newWorld: () => World) {
  test('a decision shows nowhere until it is confirmed', async () => {
    const { world, a } = await pair(newWorld());
    const before = dump(await a.read('shop'));
    const neighbour = world.store({ cache: a.cache });
    let seen;
    a.wire.before(COMMIT, async () => (seen = dump(await neighbour.read('shop'))));
    await enter(a, 'a');
    expect(seen).toBe(before);
  });

  test('requests that share only the cache, as on Workers, each count once', async () => {
    const { world, a } = await pair(newWorld());
    await Promise.all(range(6).map((entry) => enter(world.store({ cache: a.cache }), entry)));
    expect((await world.ledger()).sort()).toEqual(range(6));
    expect(dump(a.cache.states.get('shop').state)).toBe(dump(await world.cold()));
  });

  test('a slow read does not take the cache back', async () => {
    const { a } = await pair(newWorld());
    a.wire.after(TAIL, () => enter(a, 'a'));
    await a.read('shop');
    expect(ledger(a.cache.states.get('shop').state)).toEqual(['a']);
  });

  test('it is bounded by bytes, and losing an app costs only reads', async () => {
    const store = newWorld().store({ cache: new Cache(50_000) });
    await create(store, 'small');
    await create(store);
    expect(store.cache.states.get('small')).toBeDefined();
    await pad(store, 'row', 60_000);
    expect(store.cache.states.get('small')).toBeUndefined();
    expect(store.cache.states.get('shop')).toBeDefined();
    expect((await enter(store, 'a', { app: 'small' })).state.version).toBe(2);
  });
}
