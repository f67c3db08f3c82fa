// Sidecars on the local driver. yarn/failover.full.test.ts holds the same faults on YARN.
import { expect, it } from 'vitest';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { Fleet, PATIENT, roleOf, SharedZooKeeper } from './fleet.ts';
import { box, lines, SIGN_IN } from './workers.ts';
import { sleepers } from './yarn/site.ts';

const TELLER = `echo "$HERDWICK_ZOOKEEPER_AUTH" >> auths; ${SIGN_IN}; exec sleep 600`;

describeWith(ZOOKEEPER, 'an active and a standby sidecar', () => {
  const shared = new SharedZooKeeper();

  it('take turns with their folder when the active one is paused', async () => {
    const fleet = await Fleet.open(shared);
    const first = await fleet.add('active');
    const second = await fleet.add('standby');
    const app = await fleet.herdwick.start(sleepers(2));
    await fleet.settles(2);

    first.child.kill('SIGSTOP');
    await app.flex({ web: 3 }, { wait: false });
    await expect.poll(() => second.stderr, PATIENT).toContain('still holds');
    first.child.kill('SIGCONT');
    await fleet.becomes(second, 'active');
    await fleet.settles(3);
    expect(roleOf(first)).toBe('standby');

    second.child.kill('SIGTERM');
    expect((await second.ended).code).toBe(0);
    await fleet.becomes(first, 'active');
    await app.flex({ web: 4 });
    await fleet.settles(4);
  });

  it('sweep what an ended run left, under ACLs, and keep the password to themselves', async () => {
    const fleet = await Fleet.open(shared);
    const env = { HERDWICK_ZOOKEEPER_AUTH: 'herdwick:a-long-password' };
    const first = await fleet.add('active', [], env);
    const gone = await fleet.herdwick.start({ ...sleepers(1, { command: TELLER }), name: 'gone' });
    await expect.poll(() => fleet.list(`gone/${gone.run}`)).toContain('live');
    await expect.poll(() => lines('auths')).toEqual([expect.stringMatching(/^run:/)]);
    for (const path of ['_sidecars/active', `gone/${gone.run}/live`]) {
      await expect(fleet.observer.remove(`/herdwick/default/${path}`)).rejects.toMatchObject({
        code: 'NO_AUTH',
      });
    }

    // The run ends while the sidecar cannot say so in ZooKeeper, and then the sidecar dies.
    await fleet.zookeeper.kill();
    await gone.stop();
    await fleet.herdwick.destroy('gone');
    first.child.kill('SIGKILL');
    await fleet.zookeeper.start();
    expect(await fleet.list()).toContain('gone');
    const second = await fleet.add('active', [], env);
    await expect.poll(() => fleet.list()).toEqual(['_sidecars']);
    expect(first.stderr + second.stderr + lines('auths')).not.toContain('a-long-password');
  });

  it('say at once what would spoil a failover', async () => {
    const fleet = await Fleet.open(shared);
    await fleet.add('active');
    const secret = `whsec_${btoa('another secret, and of a good length')}`;
    const [wrongSecret, wrongAddress, noSettings, shortSession] = await Promise.all([
      fleet.launch([], { HERDWICK_WEBHOOK_SECRET: secret }).ended,
      fleet.launch(['--zookeeper', 'zk://127.0.0.1']).ended,
      fleet.launch(['--driver', 'yarn']).ended,
      fleet.launch(['--session-timeout', '10ms']).ended,
    ]);
    expect(wrongSecret).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('refused the sidecar'),
    });
    expect(wrongAddress).toMatchObject({ code: 2, stderr: expect.stringContaining('is a URL') });
    expect(noSettings).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('HADOOP_CONF_DIR'),
    });
    expect(shortSession).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('from 1s to 5m'),
    });
    expect(await fleet.launch(['--data', 'elsewhere']).ended).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('would start every container a second time'),
    });
  });

  it('do not fight for ever when their chroots differ', async () => {
    const fleet = await Fleet.open(shared);
    const pair = [
      await fleet.add('active'),
      fleet.launch(['--zookeeper', `${fleet.zookeeper.connect}${fleet.chroot}/b`]),
    ];
    const loser = await Promise.race(pair.map(({ ended }) => ended));
    expect(loser).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('with the same chroot'),
    });
    await fleet.herdwick.start(sleepers(1));
    await fleet.settles(1);
  });

  it("take over from `serve`'s own sidecar, in its folder", async () => {
    const fleet = await Fleet.open(shared, undefined, ['--data', 'sidecar']);
    const app = await fleet.herdwick.start(sleepers(1));
    await fleet.add('active');
    await app.flex({ web: 2 });
    await fleet.settles(2);
  });

  it('are left alone by `herdwick run`, which has a store of its own', async () => {
    const fleet = await Fleet.open(shared);
    const active = await fleet.add('active');
    const app = await fleet.herdwick.start(sleepers(1));
    await expect.poll(() => fleet.list('app')).toEqual([app.run]);
    const job = box.file(
      'job.yaml',
      'name: job\nroles:\n  a: { command: "true", restart: never }\n',
    );
    const { code } = await box.herdwick(
      'run',
      job,
      '--zookeeper',
      fleet.zookeeper.connect + fleet.chroot,
    );
    expect([code, roleOf(active), await fleet.list('app')]).toEqual([0, 'active', [app.run]]);
  });
});
