// A store that has its table to itself answers reads from its cache, and must never be behind.
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { MemoryBackend } from '../../lib/store/backends/memory.ts';
import { withParcelsInMemory } from '../../lib/store/backends/parcels-in-memory.ts';
import { Cache } from '../../lib/store/cache.ts';
import { callSidecar, storeAnswer } from '../../lib/store/sidecars/relay.ts';
import { HOUR } from './clock.ts';
import { create, createIdle, enter, ledger, range, remove } from './steps.ts';
import { loseReply, refuse } from './wire.ts';
import { listed, UNAVAILABLE, worlds } from './world.ts';

const newWorld = worlds();
const COMMIT = /PutItem log#/;

/** It holds one app at a time. */
const tinyCache = () => new Cache(1);

async function warm(options = {}, world = newWorld()) {
  const store = world.store({ exclusive: true, ...options });
  await createIdle(store, 'other');
  await createIdle(store, 'shop');
  await world.settle();
  return { world, store };
}

test('a cached app is read with no call, however old, and the list takes one', async () => {
  const { world, store } = await warm();
  world.clock.advance(HOUR);
  expect(await store.wire.during(() => store.read('shop'))).toEqual([]);
  expect(await store.wire.during(() => listed(store))).toMatchObject([{ pk: 'apps' }]);
});

test('a commit that lands long after its 503 is seen', async () => {
  const { store } = await warm();
  const land = store.wire.delay(COMMIT);
  store.wire.always(COMMIT, refuse);
  await expect(enter(store, 'late')).rejects.toMatchObject(UNAVAILABLE);
  expect(ledger(await store.read('shop'))).toEqual([]);
  await land();
  expect(ledger(await store.read('shop'))).toEqual(['late']);
  expect(await store.wire.during(() => store.read('shop'))).toEqual([]);
});

test('a slow load does not bring back what a commit has replaced and the cache has dropped', async () => {
  const { store } = await warm({ cache: tinyCache() });
  await store.read('other');
  store.wire.after(/Query log#shop/, () => enter(store, 'a').then(() => store.read('other')));
  expect(ledger(await store.read('shop'))).toEqual([]);
  expect(ledger(await store.read('shop'))).toEqual(['a']);
});

test('under any delays and faults, a read has all that was acknowledged or read before it', () => {
  const fate = fc.record({ fault: fc.nat(9), before: fc.nat(6), after: fc.nat(6) });
  const turns = async (count) => {
    while (count-- > 0) await setImmediate();
  };
  const property = fc.asyncProperty(
    fc.array(fate, { minLength: 40 }),
    fc.boolean(),
    async (fates, tiny) => {
      const { world, store } = await warm({ cache: tiny ? tinyCache() : new Cache(), report() {} });
      const late = [];
      const delayed = new Set();
      let calls = 0;
      store.wire.always(/./, async (send, call) => {
        const { fault, before, after } = fates[calls++ % fates.length];
        await turns(before);
        // Its resends fail too, so that the caller gets a 503 before it lands.
        if (delayed.has(call.args[0].id ?? call)) return refuse(send, call);
        if (fault === 0) return loseReply(send, call);
        if (fault > 2 || call.op !== 'PutItem') return send().finally(() => turns(after));
        delayed.add(call.args[0].id);
        late.push(turns(60 * after).then(send));
        return refuse(send, call);
      });
      const known = { shop: 0, other: 0 };
      const caller = async (act) => {
        for (let turn = 0; turn < 8; turn++) {
          const app = turn % 3 ? 'shop' : 'other';
          const least = known[app];
          const state = await act(app).catch(
            (error) => void expect(error).toMatchObject(UNAVAILABLE),
          );
          await turns(fates[turn].after);
          if (!state?.exists) continue;
          expect(state.version).toBeGreaterThanOrEqual(least);
          known[app] = Math.max(known[app], state.version);
        }
      };
      const write = async (app) => (await enter(store, 'x', { app })).state;
      const read = (app) => store.read(app);
      await Promise.all([write, write, read, read, read].map(caller));
      await Promise.all(late);
      store.wire.heal();
      for (const app of ['shop', 'other']) {
        expect((await store.read(app)).version).toBe((await world.cold(app)).version);
      }
    },
  );
  return fc.assert(property, { seed: 17, numRuns: 30 });
});

test('logs are relayed although the back end takes no write, and no parcel reaches it', async () => {
  const world = newWorld();
  const disk = new MemoryBackend();
  const store = world.store({ exclusive: true, backend: withParcelsInMemory(disk) });
  await create(store, 'shop', { instances: 1 });
  await disk.put({ pk: 'commands#default#0', sk: '~log#restored', at: 0, format: 1 });
  await poll(store, { cluster: 'default' });
  expect(disk.keys().filter(({ sk }) => sk.startsWith('~'))).toEqual([]);

  disk.watch = () => expect.unreachable();
  world.clock.held = true;
  const wanted = { app: 'shop', run: 'r', reads: [], tailBytes: 1, waitMs: 0 };
  const relayed = callSidecar(store, 'default', 'logs', wanted);
  await world.asleep();
  const { apps, logs } = await poll(store, { cluster: 'default' });
  expect([apps, logs]).toMatchObject([[{ app: 'shop' }], [wanted]]);
  await storeAnswer(store, 'logs', { id: logs[0].id, chunks: [] });
  expect((await relayed).chunks).toEqual([]);
  expect((await poll(store, { cluster: 'default' })).logs).toBeUndefined();
});

test('the cache lets go of all but the latest apps that were destroyed', async () => {
  const { world, store } = await warm();
  await remove(store, 'shop');
  await create(store, 'shop');
  const jobs = range(60).map((index) => `job-${index}`);
  for (const job of jobs) await create(store, job).then(() => remove(store, job));
  const cached = ['shop', ...jobs].filter((app) => store.cache.states.get(app));
  expect(cached).toEqual(['shop', ...jobs.slice(10)]);
  const { version } = await world.cold('job-0');
  expect((await create(store, 'job-0')).state.version).toBe(version + 1);
});
