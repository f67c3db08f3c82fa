// Several instances work through random faults, and then in calm. The seed fixes the choices but
// not how real sockets interleave, so a failure may take a few runs to come back.
import { setImmediate } from 'node:timers/promises';
import { expect } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { Cache } from '../../lib/store/cache.ts';
import { markersOf } from '../../lib/store/wake-ups/markers.ts';
import { HOUR, seeded } from './clock.ts';
import { create, createIdle, dump, enter, ledger, range, remove, resize } from './steps.ts';
import { type Fault, isWrite, loseReply, refuse, throttle } from './wire.ts';
import { listed, type World } from './world.ts';

const cluster = 'default';
const EXPECTED = ['unavailable', 'not-found', 'wrong-run', 'wrong-state'];

export async function storm(world: World, seed: number) {
  const random = seeded(seed);
  const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)];
  const late: (() => Promise<unknown>)[] = [];
  const land = (send) => send?.().catch(() => {});
  let served = 0;
  let inFlight = 0;

  const landLate: Fault = (send, call) => {
    if (isWrite(call)) late.push(send);
    return refuse(send, call);
  };
  /** Until others have made many calls, or have none left to make. */
  const stall = async () => {
    const until = served + 60 * random();
    for (let idle = 0; served < until && idle < 20; idle = inFlight ? 0 : idle + 1) {
      await setImmediate();
    }
  };
  const pause: Fault = (send) => stall().then(send);
  const pauseReply: Fault = (send) => send().finally(stall);
  const hideCommit: Fault = async (send, { pk, args: [, , limit] }) => {
    const reply = await send();
    // Only a tail can race appends, and an item is missed only if a later one is shown.
    const tail = pk.startsWith('log#') && !limit && reply?.items?.length > 1;
    return tail ? { ...reply, items: reply.items.slice(1) } : reply;
  };
  const faults = [throttle, loseReply, landLate, pause, pause, pauseReply, hideCommit];
  const rate = pick([0.05, 0.15, 0.3]);
  const chaos: Fault = async (send, call) => {
    if (random() < 0.05) await land(late.shift());
    const counted = () => {
      inFlight++;
      return send().finally(() => (inFlight--, served++));
    };
    return random() < rate ? pick(faults)(counted, call) : counted();
  };

  const upkeep = { minTailUnits: 2, keptCommits: pick([0, 2, 20]), retentionMs: 0 };
  const shared = new Cache();
  const instance = () => {
    const store = world.store({ upkeep, cache: pick([shared, undefined]) });
    store.wire.always(/./, chaos);
    return store;
  };
  await createIdle(world.store(), 'shop');
  const stores = range(3).map(instance);

  const acknowledged: string[] = [];
  const record = async (store, entry) => {
    const once = random() < 0.5;
    // With a key, the caller repeats it at another instance.
    await enter(store, entry, { once }).catch((error) => {
      if (!once || error.kind !== 'unavailable') throw error;
      return enter(pick(stores), entry, { once });
    });
    acknowledged.push(entry);
  };
  const read = async (store) => {
    const earlier = [...acknowledged];
    expect(ledger(await store.read('shop'))).toEqual(expect.arrayContaining(earlier));
  };
  const actions = [
    ...[record, record, record, record, record, read],
    (store) => resize(store, 'shop', pick([0, 1, 2])),
    (store) => create(store, 'job', { lifetime: pick(['1s', '5s', '1m']) }),
    (store) => remove(store, 'job'),
    (store) => poll(store, { cluster }),
    async () => world.clock.advance(6_000 * random()),
    async () => (stores[pick([0, 1, 2])] = instance()),
  ];
  const tolerate = (error) => {
    // `remove` reads the run of an app that another caller may just have destroyed.
    if (!EXPECTED.includes(error.kind) && !/app has no row/.test(error.message)) throw error;
  };
  const caller = async (name: string) => {
    for (const i of range(15)) await pick(actions)(pick(stores), `${name}.${i}`).catch(tolerate);
  };
  await Promise.all(range(4).map(caller));
  await world.settle();
  for (const send of late.splice(0)) await land(send);
  expect(world.reported.splice(0).filter(({ kind }) => kind !== 'unavailable')).toEqual([]);

  const entries = await world.ledger();
  expect(entries, 'doubled').toEqual([...new Set(entries)]);
  expect(entries, 'lost').toEqual(expect.arrayContaining(acknowledged));
  expect(await world.items(), 'a lost marker').toEqual(
    expect.arrayContaining((await namedMarkers(world)).map((key) => expect.objectContaining(key))),
  );
  await calm(world, stores);
  return acknowledged.length;
}

async function namedMarkers(world: World) {
  const markers = [];
  for (const app of ['job', 'shop']) markers.push(...markersOf(await world.cold(app), app, 0));
  return markers.map(({ pk, sk }) => ({ pk, sk }));
}

/** Every timer fires, every leftover wake-up goes, and every cache agrees with the table. */
async function calm(world: World, stores) {
  const store = world.store();
  for (const all of [false, true]) {
    world.clock.advance(2 * HOUR);
    await poll(store, { cluster, all });
    await world.settle();
  }
  const job = await world.cold('job');
  expect(job.exists && job.active, 'a lost timer').toBe(false);
  expect(await listed(store)).toEqual(job.exists ? ['job', 'shop'] : ['shop']);

  const wakeUps = (items) =>
    items.flatMap(({ pk, sk }) => (/^(timer|commands|runs)#/.test(pk) ? `${pk} ${sk}` : [])).sort();
  expect(wakeUps(await world.items())).toEqual(wakeUps(await namedMarkers(world)));
  for (const warm of stores) {
    warm.wire.heal();
    for (const app of ['job', 'shop']) {
      expect(dump(await warm.read(app))).toBe(dump(await world.cold(app)));
    }
  }
}
