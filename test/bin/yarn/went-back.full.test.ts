import { expect, onTestFinished, test } from 'vitest';
import { Harness } from '../../drivers/contract/harness.ts';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { YARN } from '../../support/yarn.ts';
import { goingBack } from '../went-back.ts';
import { box } from '../workers.ts';

describeWith(YARN, 'a store that goes back, on YARN', () => {
  const shared = new SharedYarn();
  goingBack(() => {
    onTestFinished(() => shared.clear());
    Object.assign(box.env, shared.yarn.env);
    return ['--driver', 'yarn', '--no-yarn-holder'];
  });
});

describeWith(YARN, 'a lost run, just after a restart of the RM', () => {
  const shared = new SharedYarn({ nodes: 1 });

  test('counts as live, although no NM has brought its containers yet', async () => {
    const open = shared.drivers();
    const h = new Harness(await open());
    const pid = Number(await h.line(await h.start('echo $$; exec sleep 600')));
    await h.driver.close();
    await shared.yarn.killNode(shared.yarn.hosts[0]);
    await shared.yarn.restartRm();

    const [{ id }] = await shared.liveApps();
    expect(await (await open()).unattached()).toEqual([{ ...h.ref, containers: [id] }]);
    expect(isAlive(pid)).toBe(true);
  });
});
