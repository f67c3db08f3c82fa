// Backups that race the functions, and restores that are cut short.
import { expect } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { backUp } from '../../lib/store/backup/backup.ts';
import { restoreInto } from '../../lib/store/backup/restore.ts';
import { WholeTable } from '../../lib/store/backup/whole-table.ts';
import { markersOf } from '../../lib/store/wake-ups/markers.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { onDynalite } from './backends.ts';
import { HOUR } from './clock.ts';
import { create, dump, enter, enterEach, remove } from './steps.ts';
import { refuse, Wire } from './wire.ts';
import { listed, UNAVAILABLE, type World, worlds } from './world.ts';

export const newWorld = worlds(onDynalite);

export function wholeTable(world: World) {
  const wire = new Wire(world.backend);
  return Object.assign(new WholeTable(wire), { wire });
}

export async function backupOf(world: World, table = wholeTable(world)) {
  const all = [];
  for await (const item of backUp(table, world.clock)) all.push(item);
  const partitions = all.map(({ pk }) => pk);
  return { checksum: world.clock.id(), partitions, items: () => all };
}

export const restore = (world: World, backup, table = wholeTable(world)) =>
  restoreInto(table, world.clock, backup);

export async function restored(backup) {
  const world = newWorld();
  await restore(world, backup);
  return world;
}

/** One app, with a snapshot, commits on either side of it, and every kind of marker. */
export async function shop() {
  const world = newWorld();
  const store = world.store();
  await create(store, 'shop', { instances: 1, lifetime: '1h' });
  await enterEach(store, ['a', 'b']);
  await world.snapshot();
  await enter(store, 'c');
  await world.settle();
  return { world, store };
}

const keys = (items) => items.map(({ pk, sk }) => `${pk} ${sk}`).sort();

async function expectExactMarkers(world: World) {
  const markers = (await world.items()).filter(({ writtenIn }) => writtenIn);
  expect(keys(markers)).toEqual(keys(markersOf(await world.cold(), 'shop', 0)));
}

export const RACES = {
  'new markers and a new snapshot': ({ world, store }) =>
    remove(store, 'shop').then(() => world.snapshot()),
  async 'a trim of everything, and a stray in a trimmed slot'({ world, store }) {
    const [first] = await world.items('log#shop');
    await enter(store, 'd');
    await world.compact();
    await enter(store, 'e');
    await world.backend.put({ ...first, sk: '5'.padStart(15, '0') });
  },
};

/** Says whether the backup made so many calls. */
export async function raceAt(race: string, at: number) {
  const { world, store } = await shop();
  const versions = [await world.cold()];
  const table = wholeTable(world);
  let met = false;
  table.wire.always(/./, async (send) => {
    if (!met && table.wire.calls.length === at) {
      met = true;
      await RACES[race]({ world, store });
      await world.settle();
      versions.push(await world.cold());
    }
    return send();
  });
  const copy = await restored(await backupOf(world, table));

  expect(versions.map(dump), `at call ${at}`).toContain(dump(await copy.cold()));
  await expectExactMarkers(copy);
  const next = await copy.store().fill('shop');
  expect(dump(await copy.cold())).toBe(dump(next));
  return met;
}

/** What functions saw of the list and the app, or nothing if it made no more writes than that. */
export async function cutAt(backup, at: number) {
  const copy = newWorld();
  const [store, table] = [copy.store(), wholeTable(copy)];
  await runTicks(store);
  let writes = 0;
  table.wire.always(/Put|Delete|Write/, (send, call) =>
    writes++ < at ? send() : refuse(send, call),
  );
  const failure = await restore(copy, backup, table).catch((error) => error);
  if (!failure) return undefined;
  expect(failure).toMatchObject(UNAVAILABLE);

  const names = await listed(store).catch(({ kind }) => kind);
  const entries = await copy.ledger().catch(({ kind }) => kind);
  if (names === 'unavailable') await expect(backupOf(copy)).rejects.toThrow('not finished');
  if (at > 1) {
    await expect(restore(copy, { ...backup, checksum: '' })).rejects.toThrow('another backup');
  }

  // The schedule and a sidecar call all the while, and an app that is open again moves on.
  copy.clock.advance(HOUR / 2);
  await poll(store, { cluster: 'default', all: true }).catch(() => {});
  const open = entries.length === 3;
  if (open) await enter(store, 'd').then(() => copy.snapshot().catch(() => {}));
  expect(copy.reported.splice(0).filter(({ kind }) => kind !== 'unavailable')).toEqual([]);

  await restore(copy, backup);
  expect((await copy.ledger()).join('')).toBe(open ? 'abcd' : 'abc');
  expect(await listed(store)).toEqual(['shop']);
  await expectExactMarkers(copy);
  return `${names} / ${entries}`;
}
