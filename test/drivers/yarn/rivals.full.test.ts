// A sidecar that has been replaced, and does not know it yet, still holds the master's token.
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { Checkpoint } from '../../../lib/drivers/yarn/checkpoint.ts';
import { readHadoopConfig } from '../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { NO_CHANGES, Session } from '../../../lib/drivers/yarn/session.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { YARN } from '../../support/yarn.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';

const SLEEPER = 'echo $$; exec sleep 600';

for (const version of ['3.3.6', undefined]) {
  describeWith(YARN, `two masters of one application, on Hadoop ${version ?? 'latest'}`, () => {
    const shared = new SharedYarn({ nodes: 1, version });

    test("an ask is not lost when the other's heartbeat takes its id", async () => {
      const h = new Harness(await shared.drivers()());
      await h.first('started', await h.start(SLEEPER));
      const hadoop = new Hadoop(readHadoopConfig(shared.yarn.confDir, {}), {}, systemClock);
      onTestFinished(() => hadoop.close());
      const token = new Checkpoint(undefined, h.checkpoint).get('amrm-token');
      const rival = new Session(hadoop.master(token), systemClock, new AbortController().signal);

      h.duringCommit = async () => {
        await rival.lastReply();
        await rival.allocate(NO_CHANGES, 0);
      };
      await h.grant();
      await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(2);
    });

    test("one that was paused as it took the run up gives none of its successor's back", async () => {
      const open = shared.drivers();
      const first = new Harness(await open());
      await first.first('started', await first.start(SLEEPER));
      await first.driver.close();

      // Its first commit is stored, and it is paused before it hears so.
      let resume;
      const zombie = new Harness(await open(), first.ref, new Map(first.checkpoint));
      zombie.duringCommit = () => new Promise((resolve) => (resume = resolve));
      const successor = new Harness(await open(), first.ref, first.checkpoint);
      const container = await successor.start(SLEEPER);
      await successor.first('started', container);
      const pid = Number(await successor.line(container));
      await successor.driver.close();

      zombie.storing = false;
      resume();
      await expect.poll(() => zombie.refused).toBeGreaterThan(0);
      const next = new Harness(await open(), first.ref, first.checkpoint);
      expect(await next.inventory()).toHaveLength(2);
      expect(next.all('completed')).toEqual([]);
      expect(isAlive(pid)).toBe(true);
    });
  });
}
