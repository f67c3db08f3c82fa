import { expect, it, onTestFinished } from 'vitest';
import { newWebhookSecret } from '../../lib/protocol/signing.ts';
import { ZooKeeperAccess } from '../../lib/sidecar/failover/zookeeper-access.ts';
import { Session } from '../../lib/zookeeper/session.ts';
import { SECRET } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { Fleet, PATIENT, SharedZooKeeper } from './fleet.ts';
import { halt, newSecret, untilOnlyNeeded, withSecrets } from './rotation.ts';
import { members, openTo, replaceMember } from './zookeeper-access.ts';

describeWith(ZOOKEEPER, 'ZooKeeper, with no credential set', () => {
  const shared = new SharedZooKeeper();

  it('is closed to strangers, and a rotation locks out only the old secret', async () => {
    const fleet = await Fleet.open(shared);
    const first = await fleet.add('active');
    const app = await fleet.herdwick.start(members(1));
    await expect.poll(() => fleet.list(`app/${app.run}/groups`), PATIENT).toHaveLength(2);
    expect(await openTo(fleet.observer)).toEqual([]);
    const connect = fleet.zookeeper.connect + fleet.chroot;
    const old = new Session(new ZooKeeperAccess({ connect }, SECRET, () => {}).session);
    onTestFinished(() => old.close());
    expect(await openTo(old)).toContain('/herdwick/default/_sidecars/active');

    const own = await newSecret();
    const second = await fleet.add('standby', [], withSecrets(own.secret, SECRET));
    await halt(first);
    await untilOnlyNeeded(fleet.server, own);
    await expect.poll(() => fleet.get(`app/${app.run}/live`), PATIENT).toMatchObject({ epoch: 2 });
    const third = await fleet.add('standby', [], withSecrets(own.secret));
    await halt(second);
    await expect.poll(() => openTo(old), PATIENT).toEqual([]);
    await replaceMember(fleet, app);
    expect(await openTo(fleet.observer)).toEqual([]);

    // Another cluster, with a secret of its own, shares the root.
    const { acl, session } = new ZooKeeperAccess({ connect }, newWebhookSecret(), () => {});
    const other = new Session(session);
    onTestFinished(() => other.close());
    await other.retrying(() => other.create('/herdwick/east', '', { acl }));
    await expect(other.remove('/herdwick/default')).rejects.toMatchObject({ code: 'NOT_EMPTY' });
    await expect(other.setAcl('/herdwick', acl)).rejects.toMatchObject({ code: 'NO_AUTH' });

    await app.stop();
    await expect.poll(() => fleet.list()).toEqual(['_sidecars']);
    await halt(third);
    expect(await fleet.list()).toBeUndefined();
    expect(first.stderr + second.stderr + third.stderr).not.toContain('NO_AUTH');
  });
});
