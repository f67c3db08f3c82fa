// The active sidecar's links go silent, on real YARN and in real time.
import { expect, it, onTestFinished } from 'vitest';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { confWith } from '../../drivers/yarn/hadoop/client.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { linesToRm, startLine } from '../../support/silent-line.ts';
import { YARN } from '../../support/yarn.ts';
import { Fleet, SharedZooKeeper } from '../fleet.ts';
import { living } from '../workers.ts';
import { killWorker, sleepers } from './site.ts';

describeWith(YARN, 'relief on YARN', () => {
  const zookeeper = new SharedZooKeeper();
  const shared = new SharedYarn({ nodes: 1 });

  it('a sidecar that loses the RM gives way, and takes over from one that loses the functions', async () => {
    const fleet = await Fleet.open(zookeeper, shared);
    const [rm, functions] = [await linesToRm(shared.yarn.web), await startLine(fleet.server.url)];
    onTestFinished(() => [rm, functions].forEach((line) => line.close()));
    const flags = ['--session-timeout', '10s'];
    const HADOOP_CONF_DIR = confWith(shared.yarn, rm.settings);
    const first = await fleet.add('active', flags, { HADOOP_CONF_DIR });
    const second = await fleet.add('standby', flags, {
      HERDWICK_URL: `http://${functions.address}`,
    });
    const app = await fleet.herdwick.start(sleepers(2), { timeoutMs: Infinity });
    await fleet.settles(2);
    const originals = living();

    // Nothing waits, and only the port is lost whose silence would have YARN end the application.
    rm.scheduler.cut();
    await fleet.becomes(second, 'active');
    expect(first.stderr).toContain(`out of reach. The ResourceManager at ${rm.scheduler.address}`);
    await app.flex({ web: 3 });
    await fleet.settles(3);

    rm.mend();
    functions.cut();
    killWorker('web-2');
    await fleet.becomes(first, 'active');
    await fleet.settles(3, 4);
    expect(first.stderr).toContain('cannot reach the functions, and this one takes over');
    expect(await fleet.get('_sidecars/active')).toMatchObject({ epoch: 3 });
    expect(living()).toEqual(expect.arrayContaining(originals));
    expect((await app.status()).roles.web).toMatchObject({ failed: 1, lost: 0 });
  });
});
