// What must hold when sidecars and ZooKeeper fail, judged by the processes and by the RM.
import { expect } from 'vitest';
import type { SharedYarn } from '../../drivers/yarn/cluster.ts';
import type { ZooKeeperCluster } from '../../support/zookeeper.ts';
import { Fleet, type SharedZooKeeper } from '../fleet.ts';
import { living } from '../workers.ts';
import { sleepers } from './site.ts';

export async function pairOnYarn(zookeeper: SharedZooKeeper, yarn: SharedYarn, role = {}) {
  const fleet = await Fleet.open(zookeeper, yarn);
  const first = await fleet.add('active');
  const second = await fleet.add('standby');
  const app = await fleet.herdwick.start(sleepers(3, role), { timeoutMs: Infinity });
  await fleet.settles(3);
  const originals = living();
  /** The same processes run, and Herdwick has counted nothing against the role. */
  const isUnharmed = async (): Promise<void> => {
    expect(living()).toEqual(expect.arrayContaining(originals));
    expect((await app.status()).roles.web).toMatchObject({ failed: 0, lost: 0 });
    expect(await yarn.liveApps()).toHaveLength(1);
  };
  return { fleet, first, second, app, isUnharmed };
}

export async function survivesKill(
  zookeeper: SharedZooKeeper,
  yarn: SharedYarn,
  before?: (zookeeper: ZooKeeperCluster) => Promise<void>,
): Promise<void> {
  const { fleet, first, second, app, isUnharmed } = await pairOnYarn(zookeeper, yarn);
  await before?.(fleet.zookeeper);
  first.child.kill('SIGKILL');
  await app.flex({ web: 4 });
  await fleet.becomes(second, 'active');
  await fleet.settles(4);
  await isUnharmed();
  await expect.poll(() => fleet.list(`app/${app.run}/endpoints`)).toHaveLength(4);
  expect(await app.stop()).toMatchObject({ state: 'stopped' });
  await expect.poll(() => fleet.list()).toEqual(['_sidecars']);
}
