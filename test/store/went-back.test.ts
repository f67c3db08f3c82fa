// A store that loses commits under warm functions. The simulator does the same at random.
import { expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { MemoryBackend } from '../../lib/store/backends/memory.ts';
import { destroyedAmong } from '../../lib/store/log/destroyed.ts';
import { descendsFrom, nameOfCommit } from '../../lib/store/log/lineage.ts';
import { upkeep } from '../../lib/store/log/upkeep.ts';
import { storeBeat } from '../../lib/store/sidecars/beats.ts';
import { nextEpoch } from '../../lib/store/sidecars/epochs.ts';
import { createIdle, enter, enterEach, ledger, range, remove } from './steps.ts';
import { refuse } from './wire.ts';
import { EAGER, World } from './world.ts';

/** An app with `kept` in its ledger, and a warm instance that has also seen `lost` entered. */
async function setback(lost = ['x', 'y', 'z']) {
  const backend = new MemoryBackend();
  const world = Object.assign(new World(), { backend });
  const warm = world.store();
  await createIdle(warm, 'shop');
  const { confirmed: kept } = await enter(warm, 'kept');
  await world.settle();
  const items = await world.items();
  await enterEach(warm, lost);
  const goBack = (to = items) => {
    backend.partitions.clear();
    for (const item of to) backend.put(item);
  };
  const logged = () => world.reported.map(({ message }) => message).join();
  return { world, warm, kept, goBack, logged };
}

test.each([0, 1, 3, 4, 9])(
  'a warm instance reads what the store has, when others have made %i commits since',
  async (count) => {
    const { world, warm, goBack, logged } = await setback();
    goBack();
    await enterEach(world.store(), range(count));
    expect(ledger(await warm.read('shop'))).toEqual(['kept', ...range(count)]);
    expect(logged()).toMatch(/^The store has gone back .* version \d+ of shop/);
  },
);

test.each([0, 1, 3, 4, 9])(
  "a warm instance's step is decided on what the store has, when others have made %i commits since",
  async (count) => {
    const { world, warm, goBack, logged } = await setback();
    goBack();
    await enterEach(world.store(), range(count));
    await enter(warm, 'new');
    expect(await world.ledger()).toEqual(['kept', ...range(count), 'new']);
    expect(logged()).toContain('gone back');
    const versions = await world.versions();
    expect(versions.at(-1)).toBe(versions.length);
  },
);

test('a warm instance is not taken in by a snapshot of the same version, with no commit left', async () => {
  const { world, warm, goBack } = await setback();
  goBack();
  await enterEach(world.store(), range(3));
  await world.compact();
  expect(ledger(await warm.read('shop'))).toEqual(['kept', ...range(3)]);
});

test('with the table deleted, an order finds no app and leaves nothing', async () => {
  const { world, warm, goBack } = await setback();
  goBack([]);
  await expect(enter(warm, 'new')).rejects.toMatchObject({ kind: 'not-found' });
  expect(await world.items('log#')).toEqual([]);
});

test('an orphan whose writer died is never read, and its slot is used again', async () => {
  const { world, warm, goBack } = await setback();
  goBack();
  warm.wire.always(/DeleteItem log#/, refuse);
  await expect(enter(warm, 'orphan')).rejects.toMatchObject({ kind: 'unavailable' });
  const other = world.store();
  for (const count of [1, 2, 3, 4, 5]) {
    await enter(other, String(count - 1));
    expect(await world.ledger()).toEqual(['kept', ...range(count)]);
  }
});

test("an orphan's slot is used again even if every commit before it has been trimmed", async () => {
  const { world, warm, goBack } = await setback(['x']);
  goBack();
  warm.wire.always(/DeleteItem log#/, refuse);
  await expect(enter(warm, 'orphan')).rejects.toMatchObject({ kind: 'unavailable' });
  const other = world.store();
  const { confirmed } = await enter(other, 'before');
  await upkeep(other.table, world.clock, 'shop', confirmed, EAGER);
  expect(await world.items('log#')).toHaveLength(1);
  await enter(world.store(), 'after');
  expect(await world.ledger()).toEqual(['kept', 'before', 'after']);
});

test('a log that lacks a commit in its middle is damaged, and not taken for a shorter one', async () => {
  const { world, kept } = await setback();
  const [, missing] = (await world.items('log#')).slice(kept.state.version - 1);
  world.backend.delete(missing);
  await expect(world.cold()).rejects.toThrow('could not be read whole');
});

test('a snapshot of a lost state never becomes the head', async () => {
  const { world, warm, goBack } = await setback();
  const lost = warm.cache.states.get('shop');
  goBack();
  await expect(upkeep(warm.table, world.clock, 'shop', lost, EAGER)).rejects.toThrow('gone back');
  expect(await world.ledger()).toEqual(['kept']);
});

test.each([0, 3, 50])(
  "a sidecar's commit is told from a lost one %i commits later",
  async (count) => {
    const { world, warm, kept, goBack } = await setback();
    const lost = warm.cache.states.get('shop');
    goBack();
    const other = world.store();
    await other.read('shop');
    await enterEach(other, range(count));
    const holds = (seen) =>
      descendsFrom(other.table, 'shop', other.cache.states.get('shop'), nameOfCommit(seen));
    expect([await holds(kept), await holds(lost)]).toEqual([true, false]);
  },
);

test('a poll finds a lost beat, and the next beat puts the count of epochs forward', async () => {
  const { world, warm, goBack, logged } = await setback();
  const cluster = 'default';
  await nextEpoch(warm, cluster);
  const epoch = await nextEpoch(warm, cluster);
  const before = await world.items();
  expect(await storeBeat(warm, { cluster, epoch, beat: 1, lost: [], commits: [] })).toEqual({});
  const wentBack = async (beat) => (await poll(warm, { cluster, epoch, beat })).wentBack;
  expect([await wentBack(1), logged()]).toEqual([undefined, '']);
  goBack(before);
  expect(await wentBack(1)).toBe(true);

  goBack([]);
  expect(await wentBack(0)).toBe(true);
  expect(await storeBeat(warm, { cluster, epoch, beat: 2, lost: [], commits: [] })).toEqual({
    wentBack: true,
  });
  expect([await wentBack(2), await nextEpoch(warm, cluster)]).toEqual([undefined, epoch + 1]);
  expect(logged()).toContain('gone back');
});

test('a beat finds a commit that was lost before it, though its run has ended', async () => {
  const { world, warm, goBack } = await setback();
  const cluster = 'default';
  const commits = [{ app: 'shop', commit: nameOfCommit(warm.cache.states.get('shop')) }];
  goBack();
  const other = world.store();
  const epoch = await nextEpoch(other, cluster);
  const reply = await storeBeat(other, { cluster, epoch, beat: 1, lost: [], commits });
  expect(reply).toEqual({ wentBack: true });
});

test('of two sidecars that were issued one epoch, the earlier is refused', async () => {
  const { warm, goBack } = await setback();
  const cluster = 'default';
  const epoch = await nextEpoch(warm, cluster, { caller: 'earlier' });
  goBack();
  expect(await nextEpoch(warm, cluster, { caller: 'later' })).toBe(epoch);
  const pollAs = (caller) => poll(warm, { cluster, epoch, caller });
  await expect(pollAs('earlier')).rejects.toMatchObject({ kind: 'stale-epoch' });
  expect(await pollAs('later')).toMatchObject({ apps: [] });
});

test('an app that the store has lost is never taken for a destroyed one', async () => {
  const { world, warm, kept, goBack } = await setback([]);
  const asked = (seen) =>
    destroyedAmong(world.store(), [{ app: 'shop', commit: nameOfCommit(seen) }]);
  expect(await asked(kept)).toEqual([]);
  await remove(warm, 'shop');
  await world.settle();
  expect(await asked(kept)).toEqual(['shop']);

  // The name is used again, and the store goes back to the earlier destroy.
  const tombstone = await world.items();
  await createIdle(warm, 'shop');
  const again = await warm.latest('shop');
  await world.settle();
  goBack(tombstone);
  expect(await asked(again)).toEqual([]);

  // Empty commits take a new log past the version that was seen.
  goBack([]);
  expect(await asked(kept)).toEqual([]);
  const cold = world.store();
  while ((await cold.fill('shop')).version <= kept.state.version);
  expect(await asked(kept)).toEqual([]);
});
