import { beforeAll, expect, it } from 'vitest';
import { Fleet, PATIENT, SharedZooKeeper } from '../bin/fleet.ts';
import { halt, newSecret, withSecrets } from '../bin/rotation.ts';
import { box, launches } from '../bin/workers.ts';
import { members, openTo, replaceMember } from '../bin/zookeeper-access.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { buildRelease, RELEASE } from './release.ts';

describeWith([...RELEASE, ...ZOOKEEPER], "the release's nodes in ZooKeeper", () => {
  const shared = new SharedZooKeeper();
  let release: string;
  beforeAll(async () => void (release = await buildRelease()));

  async function upgraded(env = {}) {
    const fleet = await Fleet.open(shared);
    const today = box.bin;
    box.bin = release;
    const old = await fleet.add('active', [], env);
    box.bin = today;
    const app = await fleet.herdwick.start(members(2));
    const marks = () => fleet.list(`app/${app.run}/groups`);
    await expect.poll(marks, PATIENT).toHaveLength(4);
    const sidecar = await fleet.add('standby', [], env);
    const before = await openTo(fleet.observer);
    await halt(old);
    await expect.poll(() => fleet.get(`app/${app.run}/live`), PATIENT).toMatchObject({ epoch: 2 });
    return { fleet, app, sidecar, before, marks };
  }

  it("are taken over, but for a live run's ranks and groups", async () => {
    const { fleet, app, sidecar, before, marks } = await upgraded();
    expect(before).toContain('/herdwick/default/_sidecars/active');
    const others = async () =>
      (await openTo(fleet.observer)).filter((path) => !/\/(ranks\/|groups)/.test(path));
    await expect.poll(others, PATIENT).toEqual([]);
    await replaceMember(fleet, app);

    // The release's worker has no credential, and makes its nodes again when they are lost.
    const live = (await marks()).find((name) => name === 'all@web-1@1@live');
    await fleet.observer.remove(`/herdwick/default/app/${app.run}/groups/${live}`);
    await expect.poll(marks, PATIENT).toContain(live);
    expect(launches()).toHaveLength(3);

    await app.stop();
    const next = await fleet.herdwick.start(members(2));
    await expect.poll(() => fleet.list(`app/${next.run}/groups`), PATIENT).toHaveLength(4);
    await expect.poll(() => openTo(fleet.observer)).toEqual([]);
    expect(sidecar.stderr).not.toContain('NO_AUTH');

    const locked = fleet.launch([], withSecrets((await newSecret()).secret));
    await expect.poll(() => locked.stderr, PATIENT).toMatch(/NO_AUTH.*former webhook secret/);
  });

  it("stay closed, and open to their workers, under an operator's credential", async () => {
    const { fleet, app, sidecar } = await upgraded({ HERDWICK_ZOOKEEPER_AUTH: 'ops:password' });
    await replaceMember(fleet, app);
    expect(await openTo(fleet.observer)).toEqual([]);
    expect(sidecar.stderr).not.toContain('NO_AUTH');
  });
});
