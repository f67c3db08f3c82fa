// The options and faults that docs/internals/test-clusters.md promises, seen through the RM's REST API.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { startYarn, YARN } from '../../support/yarn.ts';
import { waitFor } from '../wait.ts';
import { submit } from './yarn-app.ts';

/** Starts a container that sleeps. Gives its application and its pid. */
async function occupy(yarn, name, fields = {}) {
  const file = join(yarn.dir, name);
  writeFileSync(`${file}.sh`, `echo $$ $NM_HOST >${file}; exec sleep 900`);
  const id = await submit(yarn.web, `bash ${file}.sh`, fields);
  const text = await waitFor('the container', () => existsSync(file) && readFileSync(file, 'utf8'));
  const [pid, host] = text.trim().split(' ');
  return { id, pid: Number(pid), host };
}

const nodeOf = async (yarn, index) => (await yarn.rest(`nodes/${yarn.hosts[index]}:8041`)).node;

describeWith(YARN, 'a test cluster', () => {
  describe('with two RMs and unlike nodes', () => {
    let yarn;
    beforeAll(async () => {
      yarn = await startYarn({
        nodes: 2,
        ha: true,
        labels: { 1: 'big' },
        gpus: { 0: 2 },
        nodeSet: { 1: { 'yarn.nodemanager.resource.memory-mb': '2048' } },
      });
    });
    afterAll(() => yarn?.close());

    test('gives each node its own memory and GPUs', async () => {
      const sizes = [await nodeOf(yarn, 0), await nodeOf(yarn, 1)].map(({ totalResource }) =>
        Object.fromEntries(
          totalResource.resourceInformations.resourceInformation.map((it) => [it.name, it.value]),
        ),
      );
      expect(sizes).toMatchObject([
        { 'memory-mb': 16384, 'yarn.io/gpu': 2 },
        { 'memory-mb': 2048, 'yarn.io/gpu': 0 },
      ]);
    });

    test('keeps labels and containers through both kinds of failover', async () => {
      const { id, pid, host } = await occupy(yarn, 'labelled', {
        'am-container-node-label-expression': 'big',
      });
      expect(host).toBe(yarn.hosts[1]);

      for (const graceful of [true, false]) {
        const before = yarn.web;
        await yarn.failover({ graceful });
        expect(yarn.web).not.toBe(before);
        expect((await nodeOf(yarn, 1)).nodeLabels).toEqual(['big']);
        await expect.poll(async () => (await nodeOf(yarn, 1)).numContainers).toBe(1);
        expect(isAlive(pid)).toBe(true);
      }

      await yarn.killApp(id);
      expect((await yarn.rest(`apps/${id}`)).app.state).toBe('KILLED');
    });
  });

  test('runs the Fair Scheduler, and restarts its RM and a node', async () => {
    const yarn = await startYarn({ nodes: 1, scheduler: 'fair' });
    onTestFinished(() => yarn.close());
    expect((await yarn.rest('scheduler')).scheduler.schedulerInfo.type).toBe('fairScheduler');
    const { id, pid, host } = await occupy(yarn, 'plain');

    await yarn.restartRm();
    expect((await yarn.rest(`apps/${id}`)).app.queue).toBe('root.default');
    expect(isAlive(pid)).toBe(true);

    await yarn.killNode(host, { containers: true });
    expect(isAlive(pid)).toBe(false);
    await yarn.startNode(host);
    expect((await nodeOf(yarn, 0)).state).toBe('RUNNING');
  });
});
