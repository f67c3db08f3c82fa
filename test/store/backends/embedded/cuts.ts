// Power cuts and kills under the embedded store, at seeded points. Tiers differ in how many.
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { checkBackup } from '../../../../bin/backup-file.ts';
import { filling } from './filling.js';
import { Disk } from './power-cut.ts';
import { itemsIn, RELEASE_DATA, runWriter, scratch } from './stores.ts';

/** The writer passes three new logs in these, and over 100 points, of which 50 or so are its start. */
const TURNS = 20;
export const POINTS = 120;

export function newDisk() {
  const disk = new Disk(scratch());
  onTestFinished(() => disk.release());
  return disk;
}

/**
 * Cuts the power under a writer at each of the points, on one folder. Gives what the writer had
 * been told was there and is not, as soon as there is any, and how much it was told in all.
 */
export async function lostInCuts(points: number[], { seed = 0, flaw = '' } = {}) {
  const disk = newDisk();
  const dir = join(disk.root, 'state/data');
  const shares = fc.sample(fc.oneof(fc.constant(0), fc.nat(100)), { seed, numRuns: 999 });
  const told = [];
  for (const [life, point] of points.entries()) {
    const outcome = await runWriter([dir, `life ${life}`, TURNS, flaw], disk.powerOn(point));
    told.push(...outcome.told);
    // Every other cut also leaves parts of records.
    disk.cut(() => (life % 2 ? shares.pop() / 100 : 0));
    // A copy is read, so that it is the next writer that has to recover the folder.
    const copy = join(disk.root, '../copy');
    rmSync(copy, { recursive: true, force: true });
    cpSync(disk.root, copy, { recursive: true });
    const items = await itemsIn(join(copy, 'state/data'));
    const lost = told.filter(({ pk, sk }) => !items.get(`${pk} ${sk}`)?.data.equals(filling(sk)));
    if (lost.length > 0) return { lost, told: told.length };
  }
  return { lost: [], told: told.length };
}

export const pointsOf = (seed: number, count: number) =>
  fc.sample(fc.integer({ min: 1, max: POINTS }), { seed, numRuns: count, unbiased: true });

/** What the release's own `backup` found in the fixture's folder. */
export async function expectReleaseItems(dir: string) {
  const expected = new Map();
  const backup = join(RELEASE_DATA, '../backup.jsonl');
  await checkBackup(backup, (item) => expected.set(`${item.pk} ${item.sk}`, item));
  expect(await itemsIn(dir)).toEqual(expected);
  expect(readdirSync(join(dir, 'store')).sort()).toEqual(['CURRENT', 'items']);
}

/** Ends a takeover at a point, and its repeat at another. Says whether it had that many points. */
export async function takeOverCutAt(point: number, how: 'kill' | 'power cut') {
  const disk = newDisk();
  cpSync(join(RELEASE_DATA, 'store'), join(disk.root, 'store'), { recursive: true });
  const kills = [];
  for (const at of [point, (point * 7) % 60]) {
    kills.push((await runWriter([disk.root, 'none', 0], disk.powerOn(at))).killed);
    if (how === 'power cut') disk.cut();
  }
  await expectReleaseItems(disk.root);
  return kills[0];
}
