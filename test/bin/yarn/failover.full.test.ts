import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { readHadoopConfig } from '../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { startProxy } from '../../support/zookeeper-proxy.ts';
import { Fleet, PATIENT, roleOf, SharedZooKeeper } from '../fleet.ts';
import { box, living, SIGN_IN } from '../workers.ts';
import { pairOnYarn, survivesKill } from './failover.ts';
import { inBox, killWorker, sleepers } from './site.ts';

const MEMBER_COMMAND = `${SIGN_IN}; exec '${process.execPath}' '${join(import.meta.dirname, '../member.js')}'`;
const members = () => ({ command: inBox(MEMBER_COMMAND), resources: { memory: '256Mi' } });

/** Every process answers, with a rank of its own, and status and ZooKeeper show them all. */
async function allAnswer(fleet: Fleet, app, size: number): Promise<void> {
  const registry = async () => {
    const { ranks, groups } = await app.status();
    const [held, endpoints] = await Promise.all(
      ['ranks/held', 'endpoints'].map((path) => fleet.list(`app/${app.run}/${path}`)),
    );
    return [ranks.live, groups.all?.live, held?.length, endpoints?.length];
  };
  await expect.poll(registry, PATIENT).toEqual([size, size, size, size]);
  const results = (await app.send('who')).answers.map(({ result }) => result);
  expect(results.map(({ rank }) => rank).sort()).toEqual([...Array(size).keys()]);
  expect(results.map(({ pid }) => pid).sort()).toEqual(
    living()
      .map(({ pid }) => pid)
      .sort(),
  );
}

describeWith(YARN, 'failover on YARN', () => {
  const zookeeper = new SharedZooKeeper();
  const yarn = new SharedYarn();

  it("workers' ranks, calls and log levels outlast kill -9 of the active sidecar", async () => {
    const { fleet, first, second, app, isUnharmed } = await pairOnYarn(zookeeper, yarn, members());
    await allAnswer(fleet, app, 3);
    await app.setLogLevels({ root: 'debug' });
    first.child.kill('SIGKILL');
    await allAnswer(fleet, app, 3);
    expect(roleOf(second)).toBe('active');
    await isUnharmed();

    const rankOfLast = async () => (await app.send('who', {}, { to: 'web-2' })).answers[0].result;
    const before = await rankOfLast();
    killWorker('web-2');
    await fleet.settles(3, 4);
    expect(await rankOfLast()).toMatchObject({ rank: before.rank, levels: { root: 'debug' } });
  });

  it('one that was paused past its session is refused, kills nothing, and stands by', async () => {
    const { fleet, first, second, app, isUnharmed } = await pairOnYarn(zookeeper, yarn, members());
    await allAnswer(fleet, app, 3);
    first.child.kill('SIGSTOP');
    await app.flex({ web: 5 });
    await fleet.settles(5);
    await allAnswer(fleet, app, 5);
    const five = living();

    first.child.kill('SIGCONT');
    await expect.poll(() => first.stderr, PATIENT).toContain('A newer sidecar has taken over');
    await app.flex({ web: 6 });
    await fleet.settles(6);
    await allAnswer(fleet, app, 6);
    expect(await fleet.get('_sidecars/active')).toMatchObject({ epoch: 2 });
    expect([roleOf(first), roleOf(second)]).toEqual(['standby', 'active']);

    second.child.kill('SIGKILL');
    await fleet.becomes(first, 'active');
    await allAnswer(fleet, app, 6);
    await fleet.settles(6);
    expect(living()).toEqual(expect.arrayContaining(five));
    await isUnharmed();
  });

  it.each([
    ['keeps its data', false],
    ['loses its data', true],
  ])('ZooKeeper is down for longer than a session, and %s', async (_, wipe) => {
    const { fleet, first, second, app, isUnharmed } = await pairOnYarn(zookeeper, yarn, members());
    await allAnswer(fleet, app, 3);
    const ranks = await app.ranks();

    await fleet.zookeeper.kill();
    const downAt = Date.now();
    // Flex goes on until three sessions have passed, and ends at 4.
    let launched = 3;
    while (Date.now() - downAt < 9000) {
      await app.flex({ web: 3 });
      await app.flex({ web: 4 });
      await fleet.settles(4, ++launched);
    }
    await fleet.zookeeper.start(undefined, { wipe });

    await allAnswer(fleet, app, 4);
    expect((await app.ranks()).slice(0, 3)).toEqual(ranks);
    await app.flex({ web: 5 });
    await fleet.settles(5, launched + 1);
    await allAnswer(fleet, app, 5);
    await isUnharmed();
    expect(await fleet.get(`app/${app.run}/live`)).toMatchObject({ epoch: 1 });
    expect(await fleet.list('_sidecars/queue')).toHaveLength(2);
    expect([roleOf(first), roleOf(second)]).toEqual(['active', 'standby']);
  });

  it('one that is cut off from ZooKeeper alone serves until another takes over', async () => {
    const fleet = await Fleet.open(zookeeper, yarn);
    const proxy = await startProxy(fleet.zookeeper.connect);
    onTestFinished(() => proxy.close());
    const first = await fleet.add('active', ['--zookeeper', proxy.connect + fleet.chroot]);
    const app = await fleet.herdwick.start(sleepers(2));
    proxy.set('dropping');
    await expect.poll(() => fleet.get('_sidecars/active'), PATIENT).toBeUndefined();
    await app.flex({ web: 3 });

    await fleet.add('active');
    await fleet.becomes(first, 'standby');
    await app.flex({ web: 4 });
    await fleet.settles(4);
  });

  it('the standby learns from the RM how an app ended meanwhile', async () => {
    const { fleet, first, second, app } = await pairOnYarn(zookeeper, yarn);
    const job = await fleet.herdwick.start({
      name: 'job',
      roles: {
        a: {
          command: inBox('until [ -e go ]; do sleep 0.1; done; echo no luck >&2; exit 3'),
          restart: 'never',
        },
      },
    });
    // Paused, the standby cannot take over before the two have ended.
    second.child.kill('SIGSTOP');
    first.child.kill('SIGKILL');
    await first.ended;
    const hadoop = new Hadoop(readHadoopConfig(yarn.yarn.confDir, {}), {}, systemClock);
    const { id } = (await yarn.liveApps()).find(({ name }) => name === 'app');
    await hadoop.rm.forceKillApplication(id, 'An operator needed the room.');
    hadoop.close();
    box.file('go', '');
    await expect.poll(async () => (await yarn.metrics()).containersAllocated).toBe(0);
    second.child.kill('SIGCONT');

    expect(await app.ended()).toMatchObject({
      state: 'killed',
      diagnostics: expect.stringContaining('An operator needed the room.'),
    });
    expect(await job.ended()).toMatchObject({
      state: 'failed',
      diagnostics: expect.stringContaining('no luck'),
    });
    await expect.poll(() => fleet.list(), PATIENT).toEqual(['_sidecars']);
  });
});

describeWith(YARN, 'failover on Hadoop 3.3.6, with an ensemble of three', () => {
  const zookeeper = new SharedZooKeeper(3);
  const yarn = new SharedYarn({ version: '3.3.6', nodes: 2 });

  it('survives kill -9 with one server down', async () => {
    await survivesKill(zookeeper, yarn, async (ensemble) => ensemble.kill(await ensemble.leader()));
  });
});
