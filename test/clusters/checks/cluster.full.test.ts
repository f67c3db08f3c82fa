import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { expect, test } from 'vitest';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { YARN } from '../../support/yarn.ts';
import { waitFor } from '../wait.ts';
import { scratch, start, STARTER } from './command.ts';
import { submit } from './yarn-app.ts';

const read = (...path) => (existsSync(join(...path)) ? readFileSync(join(...path), 'utf8') : '');

/** Waits for the cluster, and starts a container. Gives `env`, and the pids of all that runs. */
async function occupy(dir, command) {
  const text = await waitFor('env', () => {
    if (command.code !== undefined) throw new Error(command.stderr);
    return read(dir, 'env');
  });
  const env = parseEnv(text);
  // With job control, the child gets a group of its own.
  const script = `set -m; node -v || exit; sleep 900 & echo $$ $! >${dir}/pids; wait`;
  writeFileSync(join(dir, 'script'), script);
  await submit(env.YARN_WEB, `bash ${dir}/script`);
  const container = await waitFor('the container', () => read(dir, 'pids'));
  const daemons = ['rm0', 'nm0', 'nm1', 'nm2'].map((name) => read(dir, 'yarn', name, 'pid'));
  const pids = [...daemons, ...container.split(' ')].map(Number);
  expect(pids.filter(isAlive)).toHaveLength(6);
  return { env, pids };
}

describeWith(YARN, 'npm run cluster -- yarn', () => {
  test('starts with the given settings, and leaves nothing after SIGTERM', async () => {
    const dir = scratch();
    const settings = [
      'yarn.nodemanager.resource.memory-mb=1024',
      'yarn.scheduler.capacity.maximum-applications=7',
      'a.note=<b> & c=d',
    ].flatMap((setting) => ['--set', setting]);
    const npm = start(['npm', 'run', 'cluster', '--', 'yarn', '--dir', dir, ...settings]);
    const { env, pids } = await occupy(dir, npm);

    const get = async (path) => (await fetch(`${env.YARN_WEB}/ws/v1/cluster/${path}`)).json();
    expect((await get('metrics')).clusterMetrics).toMatchObject({ activeNodes: 3, totalMB: 3072 });
    expect((await get('scheduler')).scheduler.schedulerInfo.queues.queue).toMatchObject([
      { queueName: 'default', maxApplications: 7 },
    ]);
    expect(read(env.HADOOP_CONF_DIR, 'core-site.xml')).toContain('>&lt;b&gt; &amp; c=d<');

    npm.child.kill('SIGTERM');
    expect((await npm.ended).code).toBe(0);
    expect(pids.filter(isAlive)).toEqual([]);
    expect(existsSync(join(dir, 'env'))).toBe(false);
  });

  test('leaves no process after SIGKILL, on Hadoop 3.3.6', async () => {
    const dir = scratch();
    const starter = start([...STARTER, 'yarn', '--dir', dir, '--hadoop', '3.3.6']);
    const { pids } = await occupy(dir, starter);
    starter.child.kill('SIGKILL');
    await expect.poll(() => pids.filter(isAlive)).toEqual([]);
  });

  test('says why a daemon ended while starting', async () => {
    const setting = 'yarn.scheduler.minimum-allocation-mb=99999';
    const starter = start([...STARTER, 'yarn', '--dir', scratch(), '--set', setting]);
    const { code, stderr } = await starter.ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(/rm0 ended while starting.*minimum-allocation-mb=99999/s);
  });
});
