// What the store promises on every back end.
import { describe, expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import { readHistory } from '../../lib/store/log/history.ts';
import { nextEpoch } from '../../lib/store/sidecars/epochs.ts';
import { noteRm, readContact } from '../../lib/store/sidecars/liveness.ts';
import { callSidecar, storeAnswer } from '../../lib/store/sidecars/relay.ts';
import { FORMAT } from '../../lib/store/upgrades.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { tableContract } from './backends/table-contract.ts';
import { HOUR, MINUTE } from './clock.ts';
import { nineRules } from './rules.ts';
import {
  create,
  createIdle,
  dump,
  end,
  enter,
  enterEach,
  ledger,
  pad,
  post,
  range,
  remove,
  resize,
} from './steps.ts';
import { isWrite } from './wire.ts';
import { EAGER, listed, type World } from './world.ts';

const cluster = 'default';
const names = ({ apps }) => apps.map(({ app }) => app);

export function storeContract(newWorld: () => World) {
  describe('the table', () => tableContract(newWorld));
  nineRules(newWorld);
  describe('commits', () => commits(newWorld));
  describe('upkeep', () => upkeep(newWorld));
  describe('ticks, polls and the list', () => wakeUps(newWorld));
  describe('history', () => history(newWorld));
  describe('items outside the log', () => outside(newWorld));
}

function commits(newWorld: () => World) {
  test('the table is created on first use, even by two stores at once', async () => {
    const world = newWorld();
    await Promise.all([create(world.store(), 'a'), create(world.store(), 'b')]);
    expect(await listed(world.store())).toEqual(['a', 'b']);
  });

  test('each step is one item, and a cold load gives the warm state', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store, 'shop', { instances: 2 });
    await enter(store, 'é漢🐑');
    const { state, result } = await resize(store, 'shop', 1);
    expect(result.version).toBe(3);
    expect(await world.versions()).toEqual([1, 2, 3]);
    expect(dump(await world.cold())).toBe(dump(state));
  });

  test('racing stores lose and double nothing', async () => {
    const world = newWorld();
    await create(world.store());
    const entries = range(3).map((writer) => range(4).map((i) => `${writer}.${i}`));
    await Promise.all(entries.map((own) => enterEach(world.store(), own)));
    expect((await world.ledger()).sort()).toEqual(entries.flat());
  });

  test('steps that wait are committed together, in order, and a refusal spoils none', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store);
    const before = range(10).map((entry) => enter(store, entry));
    const refused = store.update('shop', (draft) => {
      draft.put('checkpoint', '', 'spoilt');
      throw new Problem('wrong-state', 'No.');
    });
    await Promise.all([...before, expect(refused).rejects.toThrow('No.'), enter(store, '10')]);
    expect(await world.ledger()).toEqual(range(11));
    expect(await world.versions()).toEqual([1, 2, 3]);
  });

  test('a stale cache neither refuses a step nor finds nothing to change', async () => {
    const world = newWorld();
    const [a, b] = [world.store(), world.store()];
    await create(a, 'shop', { instances: 1 });
    await resize(b, 'shop', 3);
    expect((await resize(a, 'shop', '-2')).result.roles.web.desired).toBe(1);
    await resize(b, 'shop', 3);
    await resize(a, 'shop', 1);
    expect((await world.cold()).must('roles', 'web').desired).toBe(1);
  });

  test('a step too big for one item goes on in further commits', async () => {
    const world = newWorld();
    const store = world.store();
    const created = await create(store, 'shop', { instances: 800 });
    expect(created.state.version).toBeGreaterThan(1);
    expect(commandsAfter(created.state, undefined).commands).toHaveLength(800);

    const hosts = range(3000).map((i) => ({ host: `host-${i}`, usable: true }));
    const { state } = await post(store, 'shop', [{ type: 'hosts', hosts }]);
    expect(state.version).toBeGreaterThan(created.state.version + 1);
    expect(state.size('hosts')).toBe(3000);
    expect(dump(await world.cold())).toBe(dump(state));
  });

  test('an item of another format is refused, and left as it is', async () => {
    const world = newWorld();
    await create(world.store());
    await nextEpoch(world.store(), cluster);
    await world.reformat('');
    await world.settle();
    const before = await world.items();
    const refusal = `format ${FORMAT + 1}, and this Herdwick reads formats up to ${FORMAT}.`;
    await expect(world.cold()).rejects.toThrow(refusal);
    await expect(enter(world.store(), 'a')).rejects.toThrow(refusal);
    await expect(nextEpoch(world.store(), cluster)).rejects.toThrow(refusal);
    expect(await world.items()).toEqual(before);
  });
}

function upkeep(newWorld: () => World) {
  test('a large snapshot is split, loads whole, and replaces the one before', async () => {
    const world = newWorld();
    const store = world.store({ upkeep: { ...EAGER, minTailUnits: Infinity } });
    await create(store);
    await world.compact();
    for (const row of range(5)) await pad(store, row, 120_000);
    await world.compact();
    const { chunks } = await world.head();
    expect(chunks).toBeGreaterThan(1);
    expect(await world.items('snapshot#')).toHaveLength(chunks);
    expect(await world.versions()).toEqual([]);
    expect(dump(await world.cold())).toBe(dump(await store.read('shop')));
  });

  test('a trim keeps the commits that are recent, and the latest however old', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store);
    await enter(store, 'a');
    world.clock.advance(HOUR);
    await enterEach(store, 'bcd');
    await world.compact({ retentionMs: HOUR });
    expect(await world.versions()).toEqual([3, 4, 5]);
    world.clock.advance(HOUR);
    await world.compact({ retentionMs: HOUR, keptCommits: 2 });
    expect(await world.versions()).toEqual([4, 5]);
    expect(await world.head()).toMatchObject({ floor: 3, version: 5 });
    expect(await world.ledger()).toEqual([...'abcd']);
  });

  test('a destroyed app is swept an hour later, down to a tombstone', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store, 'shop', { instances: 1 });
    await world.snapshot();
    const { state } = await remove(store, 'shop');
    expect(await listed(store)).toEqual([]);
    world.clock.advance(HOUR + 1);
    expect(await runTicks(store)).toEqual({ apps: 1 });
    await world.settle();
    expect((await world.items()).map(({ pk }) => pk)).toEqual([
      'head#shop',
      'liveness',
      'liveness',
      'log#shop',
    ]);
    expect((await create(world.store())).state.version).toBe(state.version + 2);
  });

  test('the sweep spares an app that has been created again', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store);
    await enter(store, 'old');
    await remove(store, 'shop');
    await create(store);
    await enter(store, 'new');
    world.clock.advance(HOUR + 1);
    await runTicks(store);
    await world.settle();
    expect(ledger(await world.cold())).toEqual(['new']);
    expect(await listed(store)).toEqual(['shop']);
    expect(await world.items('timer#')).toEqual([]);
  });
}

function wakeUps(newWorld: () => World) {
  test('a tick reviews the apps that are due, and says when the next is', async () => {
    const world = newWorld();
    const store = world.store();
    const start = world.clock.now();
    await create(store, 'soon', { lifetime: '1m' });
    await create(store, 'later', { lifetime: '1h' });
    expect(await runTicks(store)).toEqual({ apps: 0, nextDue: start + MINUTE });
    world.clock.advance(MINUTE);
    expect(await runTicks(world.store())).toEqual({ apps: 1, nextDue: start + HOUR });
    expect((await world.cold('soon')).active).toBe(false);
    expect((await world.cold('later')).active).toBe(true);
    await world.settle();
    expect(await world.items('timer#')).toHaveLength(1);
  });

  test("a poll gives its cluster's apps with commands, and `all` the unfinished", async () => {
    const world = newWorld();
    const store = world.store();
    const { state } = await create(store, 'busy', { instances: 1 });
    await create(store, 'busy-too', { instances: 1 });
    await create(store, 'elsewhere', { instances: 1, cluster: 'other' });
    await createIdle(store, 'idle');
    await create(store, 'over');
    await end(store, 'over');
    const ask = async (call) => names(await poll(store, { cluster, ...call }));

    expect((await poll(store, { cluster })).apps[0]).toEqual({ app: 'busy', run: state.app.run });
    expect(await ask({})).toEqual(['busy', 'busy-too']);
    expect(await ask({ after: 'busy' })).toEqual(['busy-too']);
    expect(await ask({ all: true })).toEqual(['busy', 'busy-too', 'idle']);
    expect(await ask({ all: true, after: 'busy' })).toEqual(['busy-too', 'idle']);

    const seen = { busy: commandsAfter(state, undefined).cursor };
    expect(await ask({ seen })).toEqual(['busy-too']);
    await resize(store, 'busy', 2);
    expect(await ask({ seen })).toEqual(['busy', 'busy-too']);
  });

  test.each(['this', 'another'])('a commit by %s store ends a long poll', async (which) => {
    const world = newWorld();
    const store = world.store();
    await createIdle(store, 'shop');
    world.clock.held = true;
    const polled = poll(store, { cluster, waitMs: 20_000 });
    await world.asleep();
    await resize(which === 'this' ? store : world.store(), 'shop', 1);
    if (which === 'another') world.clock.advance(store.recheckMs);
    expect(names(await polled)).toEqual(['shop']);
  });

  test('a long poll runs a tick that falls due, and is empty when its time is up', async () => {
    const world = newWorld();
    const store = world.store({ exclusive: true });
    await createIdle(store, 'shop', { lifetime: '10s' });
    const start = world.clock.now();
    expect(await poll(store, { cluster, waitMs: 5_000 })).toEqual({ apps: [] });
    expect(world.clock.now() - start).toBe(5_000);
    expect(names(await poll(store, { cluster, waitMs: 20_000 }))).toEqual(['shop']);
    expect(world.clock.now() - start).toBe(10_000);
  });

  test('a long poll runs, on time, a timer that is set while it waits', async () => {
    const world = newWorld();
    const store = world.store({ exclusive: true });
    await createIdle(store, 'shop');
    world.clock.held = true;
    const due = world.clock.now() + 3_000;
    const polled = poll(store, { cluster, waitMs: 20_000 });
    await world.asleep();
    await create(store, 'shop', { lifetime: '3s' });
    await expect.poll(() => [...world.clock.sleepers].map(({ until }) => until)).toEqual([due]);
    world.clock.advance(3_000);
    expect(names(await polled)).toEqual(['shop']);
  });

  test('the list is in order of name, and goes on after any', async () => {
    const store = newWorld().store();
    for (const app of ['b', 'a_', 'a-1', 'a']) await create(store, app);
    expect(await listed(store)).toEqual(['a', 'a-1', 'a_', 'b']);
    expect(await listed(store, 'a')).toEqual(['a-1', 'a_', 'b']);
    expect(await listed(store, 'b')).toEqual([]);
  });
}

function history(newWorld: () => World) {
  const read = (store, query = {}) =>
    readHistory(store, 'shop', { after: 0, limit: 100, waitMs: 0, ...query });
  const versions = (entries) => [...new Set(entries.map(({ version }) => version))];

  test('pages end with whole commits, and join up', async () => {
    const store = newWorld().store();
    await create(store);
    for (const size of [2, 1]) await resize(store, 'shop', size);
    const pages = [];
    for (const after of [0, 1, 2, 3]) pages.push(await read(store, { after, limit: 1 }));
    expect(pages.map(versions)).toEqual([[1], [2], [3], []]);
    expect(pages.flat()).toEqual(await read(store));
  });

  test('it says what has been trimmed, and hides an earlier app of the name', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store);
    for (const size of [2, 1]) await resize(store, 'shop', size);
    await world.compact({ keptCommits: 1 });
    const entries = await read(store);
    expect(entries[0]).toMatchObject({ kind: 'trimmed', version: 2 });
    expect(entries.slice(1)).toEqual(await read(store, { after: 2 }));

    await remove(store, 'shop');
    await expect(read(store)).rejects.toMatchObject({ kind: 'not-found' });
    const { state } = await create(store);
    expect(versions(await read(store))).toEqual([state.version]);
  });

  test('it waits past commits that give no reason', async () => {
    const world = newWorld();
    const store = world.store();
    await create(store);
    world.clock.held = true;
    const waiting = read(store, { after: 1, waitMs: 20_000 });
    await world.asleep();
    await enter(store, 'silent');
    await world.asleep();
    await resize(store, 'shop', 1);
    expect(versions(await waiting)).toEqual([3]);
  });
}

function outside(newWorld: () => World) {
  test('liveness is written at most once in 15 s, by all stores together', async () => {
    const world = newWorld();
    const stores = [world.store(), world.store()];
    expect(await readContact(world.store(), cluster)).toEqual({ rmHeardAt: null });
    const start = world.clock.now();
    for (const ms of [0, 14_999, 1]) {
      world.clock.advance(ms);
      for (const store of stores) await noteRm(store, cluster);
    }
    expect(stores.flatMap(({ wire }) => wire.calls).filter(isWrite)).toHaveLength(2);
    expect(await readContact(world.store(), cluster)).toEqual({ rmHeardAt: start + 15_000 });
  });

  test('epochs rise, and each cluster counts its own', async () => {
    const world = newWorld();
    const epochs = await Promise.all(range(4).map(() => nextEpoch(world.store(), cluster)));
    expect(epochs.sort()).toEqual([1, 2, 3, 4]);
    expect(await nextEpoch(world.store(), 'other')).toBe(1);
  });

  const wanted = { app: 'shop', run: 'r', reads: [], tailBytes: 10, waitMs: 0 };

  test('a request for logs and its answer cross between stores, and leave nothing', async () => {
    const world = newWorld();
    const [reader, sidecar] = [world.store(), world.store()];
    await listed(reader);
    world.clock.held = true;
    const relayed = callSidecar(reader, cluster, 'logs', wanted);
    await world.asleep();
    const { logs } = await poll(sidecar, { cluster, waitMs: 20_000 });
    expect(logs).toMatchObject([wanted]);
    expect((await poll(sidecar, { cluster })).logs).toBeUndefined();

    const chunks = [{ container: 'c', stream: 'stdout', text: 'bää\n', offset: 6 }];
    await storeAnswer(sidecar, 'logs', { id: logs[0].id, chunks });
    world.clock.advance(1_000);
    expect((await relayed).chunks).toEqual(chunks);
    expect((await world.items()).filter(({ pk }) => pk !== 'liveness')).toEqual([]);
  });

  test('an unanswered request is withdrawn, and unread answers are swept', async () => {
    const world = newWorld();
    const store = world.store({ exclusive: true });
    await expect(callSidecar(store, cluster, 'logs', wanted)).rejects.toMatchObject({
      kind: 'no-answer',
    });
    await storeAnswer(store, 'logs', { id: '', chunks: [] });
    world.clock.advance(2 * MINUTE);
    await storeAnswer(store, 'logs', { id: 'new', chunks: [] });
    expect((await world.items()).map(({ sk }) => sk)).toEqual(['answer#new']);
  });
}
