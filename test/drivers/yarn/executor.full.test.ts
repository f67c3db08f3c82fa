// The real LinuxContainerExecutor class, which gives some exit codes a meaning of its own.
import { expect, test } from 'vitest';
import { scriptLaunch } from '../../../lib/drivers/yarn/node/launch.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';
import { startApp } from './node/app.ts';

describeWith(YARN, 'the LinuxContainerExecutor', () => {
  const shared = new SharedYarn({ nodes: 1, linuxExecutor: true });
  const states = async () => (await shared.yarn.rest('nodes')).nodes.node.map(({ state }) => state);

  test("no exit code harms the node, and the ending has the program's own", async () => {
    const h = new Harness(await shared.drivers()());
    const bystander = await h.start(`trap 'exit 22' TERM; (echo up; exec sleep 600) & wait`);
    const endings = [3, 22, 24, 33, 34, 35, 36, 37, 154, 192, 199].map(async (code) => {
      const container = await h.start(`seq 5000 >&2; echo code-replaced >&2; exit ${code}`);
      const { cause, exitCode, message } = await h.first('completed', container);
      expect([cause, exitCode]).toEqual(['exited', code]);
      expect(message).toMatch(/5000\ncode-replaced$/);
    });
    const silent = await h.first('completed', await h.start('exit 24'));
    expect([silent.cause, silent.exitCode]).toEqual(['exited', 24]);
    await Promise.all(endings);

    await h.line(bystander);
    h.release(bystander, 600_000);
    expect(await h.first('completed', bystander)).toMatchObject({ exitCode: 22, killed: false });
    // This takes further heartbeats of the NM, which would have told the RM of its bad health.
    expect((await h.first('completed', await h.start('true'))).exitCode).toBe(0);
    expect(await states()).toEqual(['RUNNING']);
  });

  // It comes last, as it shows that this cluster has the fault, and so leaves the node unhealthy.
  test("a script that passes codes on, as an earlier version's wrapper does, is read rightly", async () => {
    const app = await startApp(shared.yarn.confDir);
    const exiting = (code: number) =>
      app.start('', { launch: scriptLaunch(Buffer.from(`exit ${code}`)) });
    try {
      for (const exitCode of [154, 192]) {
        expect(await (await exiting(exitCode)).ending()).toMatchObject({
          cause: 'exited',
          exitCode,
        });
      }
      await exiting(22);
      await expect.poll(states).toEqual(['UNHEALTHY']);
    } finally {
      app.close();
    }
  });
});
