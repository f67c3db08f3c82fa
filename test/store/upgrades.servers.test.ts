// Each `records.jsonl` is a backup that a build of its format made of two running apps. `shop` has
// a data instance that has crashed once, a paused update, and a snapshot. `training` is a gang.
// Never make one anew: for a new format, add another.
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkBackup, writeBackup } from '../../bin/backup-file.ts';
import { revise } from '../../lib/state/actions/revise.ts';
import type { State } from '../../lib/state/model/state.ts';
import { backUp } from '../../lib/store/backup/backup.ts';
import { restoreInto } from '../../lib/store/backup/restore.ts';
import { readHistory } from '../../lib/store/log/history.ts';
import { nextEpoch } from '../../lib/store/sidecars/epochs.ts';
import { FORMAT } from '../../lib/store/upgrades.ts';
import { Sandbox } from '../support/bin.ts';
import { newWorld, restored, wholeTable } from './backups.ts';
import { dump, enter } from './steps.ts';
import type { World } from './world.ts';

const FIXTURES = join(import.meta.dirname, '../bin/fixtures');

const backupIn = (format: number) =>
  checkBackup(join(FIXTURES, `format-${format}/records.jsonl`), () => {});

/** The fixtures still hold every commit, so an app also loads without its snapshot. */
async function withoutSnapshots(backup) {
  const items = [];
  for await (const item of backup.items()) if (!/^(head|snapshot)#/.test(item.pk)) items.push(item);
  return { ...backup, items: () => items };
}

async function throughAFile(world: World): Promise<World> {
  const box = new Sandbox();
  onTestFinished(() => box.close());
  const path = join(box.dir, 'backup.jsonl');
  await writeBackup(path, backUp(wholeTable(world), world.clock));
  return restored(await checkBackup(path, () => {}));
}

async function formatsIn(world: World, prefix: string): Promise<number[]> {
  return [...new Set((await world.items(prefix)).map(({ format }) => format))];
}

const policiesOf = ({ roles }) =>
  Object.fromEntries(Object.keys(roles).map((name) => [name, roles[name].placement.policy]));

function expectUpgradedFrom1(shop: State): void {
  for (const revision of ['1', '2']) {
    const spec = shop.must('specs', revision);
    expect(policiesOf(spec)).toEqual({
      ...{ db: 'strict', mounted: 'strict' },
      ...{ roaming: 'anywhere', claimed: 'sticky', job: 'sticky', web: 'sticky' },
    });
    // Written today, this list would wait for the job to succeed.
    expect(spec.roles.web.after).toEqual({ db: 'ready', job: 'ready' });
    expect(spec.roles.db.after).toEqual({});
  }
  expect(shop.must('instances', 'db-0')).toMatchObject({ lastHost: 'host-1', dataHost: 'host-1' });
  expect(shop.must('instances', 'db-1').dataHost).toBeUndefined();
  expect(shop.must('roles', 'web').roll).toMatchObject({ from: 1, good: 1, paused: true });
  expect(shop.must('roles', 'db').roll).toBeUndefined();
  expect(shop.must('strikes', 'db host-1')).toMatchObject({
    times: [1798722764377],
    instances: [],
    lifeMs: 0,
  });
  expect(shop.must('tallies', 'db')).toMatchObject({ started: 3, failed: 1, killed: 0 });
}

describe('format 1', () => {
  test('is upgraded alike from a snapshot and from commits', async () => {
    const whole = await restored(await backupIn(1));
    const commitsOnly = await restored(await withoutSnapshots(await backupIn(1)));
    expect([(await whole.head()).chunks, (await commitsOnly.head()).chunks]).toEqual([1, 0]);
    expectUpgradedFrom1(await whole.cold());
    expect(dump(await commitsOnly.cold())).toBe(dump(await whole.cold()));
  });

  test("keeps a gang's restart, and the policy of data on the app's own volume", async () => {
    const { spec } = await (await restored(await backupIn(1))).cold('training');
    expect(spec.roles.trainer).toMatchObject({
      restart: 'always',
      placement: { policy: 'sticky' },
    });
  });

  test("goes on with today's commits, and survives a backup of both formats", async () => {
    const world = await restored(await backupIn(1));
    const query = { after: 0, limit: 1000, waitMs: 0 };
    const history = await readHistory(world.store(), 'shop', query);
    expect(history[0]).toMatchObject({ text: 'Revision 1 created the app.' });
    await enter(world.store(), 'a');
    await world.settle();

    const copy = await throughAFile(world);
    expect(await formatsIn(copy, 'log#shop')).toEqual([1, FORMAT]);
    expect(await formatsIn(copy, 'snapshot#shop')).toEqual([1]);
    expect(dump(await copy.cold())).toBe(dump(await world.cold()));
    expect((await readHistory(copy.store(), 'shop', query)).slice(0, history.length)).toEqual(
      history,
    );
  });

  test('gives way to a new snapshot, floor and epoch', async () => {
    const world = await restored(await backupIn(1));
    const { version } = (await enter(world.store(), 'a')).state;
    const before = dump(await world.cold());
    await world.compact();
    expect(await world.head()).toMatchObject({ version, floor: version, format: FORMAT });
    expect(await formatsIn(world, 'snapshot#shop')).toEqual([FORMAT]);
    expect(dump(await world.cold())).toBe(before);
    expect(await nextEpoch(world.store(), 'default')).toBe(2);
  });

  test('is upgraded once by a restore with --older, which writes a snapshot', async () => {
    const world = newWorld();
    await restoreInto(wholeTable(world), world.clock, await backupIn(1), { older: true });
    expect(await formatsIn(world, 'head#shop')).toEqual([FORMAT]);
    expectUpgradedFrom1(await world.cold());
  });
});

test('format 2 keeps what an upgrade from format 1 would overwrite', async () => {
  const backup = await backupIn(2);
  for (const each of [backup, await withoutSnapshots(backup)]) {
    const shop = await (await restored(each)).cold();
    expect(policiesOf(shop.spec)).toMatchObject({ db: 'strict', roaming: 'sticky' });
    expect(shop.spec.roles.web.after).toEqual({ db: 'ready', job: 'succeeded' });
    expect(shop.must('instances', 'db-0').dataHost).toBe('host-1');
    expect(shop.must('instances', 'web-0').dataHost).toBeUndefined();
    expect(shop.must('strikes', 'web host-2')).toMatchObject({ instances: ['web-0'], lifeMs: 73 });
    const { launch } = shop.must('containers', shop.must('instances', 'web-1').container);
    expect(shop.must('handouts', launch.handout).references).toEqual(['db-0.sql']);
  }
});

test.each([1, 2])("the digests of format %i still match its roles' containers", async (format) => {
  const store = (await restored(await backupIn(format))).store();
  for (const app of ['shop', 'training']) {
    const before = await store.read(app);
    const spec = { ...before.spec, startTimeout: 1e12 };
    const { result, state } = await store.update(app, revise({ spec, run: '' }));
    expect(result.action).toBe('update');
    const templates = ({ roles }: State) => roles.map(({ name, template }) => [name, template]);
    expect(templates(state)).toEqual(templates(before));
  }
});
