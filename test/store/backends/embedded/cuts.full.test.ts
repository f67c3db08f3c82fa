import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeWith } from '../../../support/prerequisite.ts';
import { expectReleaseItems, lostInCuts, POINTS, pointsOf, takeOverCutAt } from './cuts.ts';
import { COMPILER } from './power-cut.ts';
import { itemsIn, MOUNTS, RELEASE_DATA, smallDisk } from './stores.ts';

const SEEDS = Number(process.env.POWER_CUT_SEEDS ?? 10);

describeWith([COMPILER], 'when the power is cut', () => {
  it('nothing is lost at any of many points', async () => {
    for (let seed = 1; seed <= SEEDS; seed++) {
      expect((await lostInCuts(pointsOf(seed, 6), { seed })).lost, `seed ${seed}`).toEqual([]);
    }
  });

  it("the same check fails if a new log's name is not synced", async () => {
    const flaw = "no sync of a new log's name";
    // Only a cut just after a new log shows it, and where that is depends on LevelDB's threads.
    for (let tries = 0; tries < 500; tries++) {
      const point = POINTS - (tries % (POINTS / 2));
      if ((await lostInCuts([point], { flaw })).lost.length > 0) return;
    }
    expect.unreachable();
  });
});

describeWith([COMPILER], "a takeover of the release's store", () => {
  it.each(['kill', 'power cut'])('survives a %s at every point', async (how) => {
    let point = 1;
    while (await takeOverCutAt(point, how)) point++;
    expect(point).toBeGreaterThan(70);
  });
});

describeWith([MOUNTS], "a takeover of the release's store", () => {
  it('survives a disk that fills at every point, and says so', async () => {
    const disk = await smallDisk('1m');
    const dir = join(disk.root, 'data');
    const failures = [];
    for (let left = 0; ; left += 4096) {
      disk.makeRoom();
      rmSync(dir, { recursive: true, force: true });
      cpSync(join(RELEASE_DATA, 'store'), join(dir, 'store'), { recursive: true });
      disk.fill(left);
      const outcome = await itemsIn(dir).catch((error) => error);
      if (outcome instanceof Map) break;
      failures.push(readdirSync(join(dir, 'store')).includes('items'));
      expect(outcome.message).toMatch(/the disk that holds .* is full/);
      disk.makeRoom();
      await expectReleaseItems(dir);
    }
    expect(failures.length).toBeGreaterThan(5);
  });
});
