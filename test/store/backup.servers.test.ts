import { describe, expect, it } from 'vitest';
import { restoreInto } from '../../lib/store/backup/restore.ts';
import { CHUNK_CHARS } from '../../lib/store/limits.ts';
import { readHistory, readTimeline } from '../../lib/store/log/history.ts';
import { nextEpoch } from '../../lib/store/sidecars/epochs.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import {
  backupOf,
  cutAt,
  newWorld,
  raceAt,
  RACES,
  restore,
  restored,
  shop,
  wholeTable,
} from './backups.ts';
import { MINUTE } from './clock.ts';
import { create, enter, remove, resize } from './steps.ts';
import { isWrite } from './wire.ts';
import type { World } from './world.ts';

describe('a backup', () => {
  it('of a store at rest restores to the same items, also of kinds that it does not know', async () => {
    const { world, store } = await shop();
    // One row that fills a chunk, so that the snapshot has two.
    await store.update('shop', (draft) => ({
      result: draft.put('lastFailures', 'web', 'x'.repeat(CHUNK_CHARS)),
    }));
    await world.compact({ keptCommits: 2 });
    await create(store, 'gone');
    await remove(store, 'gone');
    await nextEpoch(store, 'default');
    await runTicks(store);
    const data = Uint8Array.of(0, 255);
    await store.table.put({ pk: 'later#kind', sk: 'é', app: 'shop', writtenIn: 0.5, data });
    await world.settle();
    const { chunks, floor } = await world.head();
    expect(Math.min(chunks, floor)).toBeGreaterThan(1);

    const table = wholeTable(world);
    const copy = await restored(await backupOf(world, table));
    expect(await copy.items()).toEqual(await world.items());
    expect(table.wire.calls.filter(isWrite)).toEqual([]);
  });

  // backup.full.test.ts tries every call. These read the snapshot and the history.
  it.each(Object.keys(RACES))('is whole if it meets %s', async (race) => {
    for (const at of [3, 8]) expect(await raceAt(race, at)).toBe(true);
  });

  it('holds an epoch no lower than any of its apps has seen', async () => {
    const { world, store } = await shop();
    const table = wholeTable(world);
    table.wire.before(/GetItem head#shop/, async () => {
      const epoch = await nextEpoch(store, 'default');
      await store.update('shop', (draft) => ({ result: draft.patchApp({ epoch }) }));
    });
    const copy = await restored(await backupOf(world, table));
    expect((await copy.cold()).app.epoch).toBe(1);
    expect(await nextEpoch(copy.store(), 'default')).toBe(2);
  });

  it('names an app that cannot be read, and does not leave it out', async () => {
    const { world, store } = await shop();
    await store.table.deleteMany(await world.items('snapshot#'));
    await expect(backupOf(world)).rejects.toThrow('app shop. Its snapshot is damaged');
    await world.reformat('head#');
    await expect(backupOf(world)).rejects.toThrow(/app shop.*item in format \d+.*Upgrade/);
  });
});

describe('a restore', () => {
  it('takes a table that has only been ticked, and no other that holds anything', async () => {
    const { world } = await shop();
    const backup = await backupOf(world);
    const [ticked, used] = [newWorld(), newWorld()];
    await runTicks(ticked.store());
    await restore(ticked, backup);
    expect(await ticked.ledger()).toEqual(['a', 'b', 'c']);

    await create(used.store(), 'other');
    for (const full of [ticked, used]) {
      const before = await full.items();
      await expect(restore(full, backup)).rejects.toThrow('not empty');
      expect(await full.items()).toEqual(before);
    }
  });

  it('of an older state goes on above every version and epoch, with its history', async () => {
    const { world, store } = await shop();
    await nextEpoch(store, 'default');
    const history = (of: World) =>
      readHistory(of.store(), 'shop', { after: 0, limit: 100, waitMs: 0 });
    const [backup, copy] = [await backupOf(world), newWorld()];
    await restoreInto(wholeTable(copy), copy.clock, backup, { older: true });
    expect([...(await copy.cold()).dump()]).toEqual([...(await world.cold()).dump()]);
    expect(await history(copy)).toEqual(await history(world));

    const { state } = await enter(copy.store(), 'd');
    const epoch = await nextEpoch(copy.store(), 'default');
    expect(Math.min(state.version, epoch)).toBeGreaterThan(1e9);
    const again = await restored(await backupOf(copy));
    await again.compact();
    expect(await again.ledger()).toEqual(['a', 'b', 'c', 'd']);

    // Going back once more, to the same backup.
    const last = newWorld();
    last.clock.advance(copy.clock.now() - last.clock.now() + MINUTE);
    await restoreInto(wholeTable(last), last.clock, backup, { older: true });
    expect((await enter(last.store(), 'e')).state.version).toBeGreaterThan(state.version);
    expect(await nextEpoch(last.store(), 'default')).toBeGreaterThan(epoch);
  });

  it('of an older state has a timeline that ends at the restore', async () => {
    const copy = newWorld();
    const backup = await backupOf((await shop()).world);
    await restoreInto(wholeTable(copy), copy.clock, backup, { older: true });
    const store = copy.store();
    const { state } = await resize(store, 'shop', '+1');
    const page = await readTimeline(store.table, state, { since: 0, limit: 100, omit: [] });
    expect(Math.min(...page.timeline.map(({ version }) => version))).toBe(state.version);
    expect(page.next).toBeUndefined();
  });

  it('of an older state is still one if it is cut short, and repeated without saying so', async () => {
    const [backup, copy] = [await backupOf((await shop()).world), newWorld()];
    const cut = {
      ...backup,
      items: () => {
        throw new Error('Cut.');
      },
    };
    for (const older of [false, true]) {
      const attempt = restoreInto(wholeTable(copy), copy.clock, cut, { older });
      await expect(attempt).rejects.toThrow('Cut.');
    }
    await restoreInto(wholeTable(copy), copy.clock, backup);
    expect((await copy.cold()).version).toBeGreaterThan(1e9);
  });

  it('that functions may have written to cannot become one of an older state', async () => {
    const [backup, copy] = [await backupOf((await shop()).world), newWorld()];
    const cut = wholeTable(copy);
    cut.deleteMany = () => Promise.reject(new Error('Cut.'));
    await expect(restoreInto(cut, copy.clock, backup)).rejects.toThrow('Cut.');
    const late = restoreInto(wholeTable(copy), copy.clock, backup, { older: true });
    await expect(late).rejects.toThrow('too far without --older');
  });

  it('cut short shows functions no half of an app, and can be repeated', async () => {
    const backup = await backupOf((await shop()).world);
    expect(await cutAt(backup, 8)).toBe('unavailable / unavailable');
  });
});
