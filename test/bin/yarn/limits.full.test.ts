// A cluster that enforces its limits, as the loopback one otherwise does not: it checks virtual
// memory, and preempts for a queue that is short of its share.
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { under } from '../../clusters/yarn/settings.ts';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { ROOT } from '../../support/bin.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { GREETER, greeter, setSecret } from '../shipping.ts';
import { box, json, launches, lines, living, SIGN_IN } from '../workers.ts';
import { inBox, Site } from './site.ts';

const PATIENT = { interval: 250, timeout: 180_000 };

const set = {
  // Hadoop's default, which makes the limit of virtual memory 2.1 GB.
  'yarn.scheduler.minimum-allocation-mb': '1024',
  ...under('yarn.nodemanager', {
    'resource.memory-mb': '8192',
    'vmem-check-enabled': 'true',
    'resource.memory.enforced': 'false',
    'container-monitor.interval-ms': '500',
  }),
  'yarn.resourcemanager.scheduler.monitor.enable': 'true',
  ...under('yarn.resourcemanager.monitor.capacity.preemption', {
    monitoring_interval: '500',
    // So long that only Herdwick can have ended a container.
    max_wait_before_kill: '600000',
    total_preemption_per_round: '1',
    natural_termination_factor: '1',
  }),
  ...under('yarn.scheduler.capacity.root', {
    queues: 'default,owed',
    'default.capacity': '50',
    'default.maximum-capacity': '100',
    'default.user-limit-factor': '2',
    'owed.capacity': '50',
  }),
};

const LIBRARY_USER = `
  import { Worker } from '${join(ROOT, 'dist/worker.js')}';
  new Worker().listen({ onMessage: () => 'pong' });
  setInterval(() => {}, 1000);`;

const FETCHER = `
  fetch(process.env.HERDWICK_SIDECAR).catch(() => {});
  setInterval(() => {}, 1000);`;

/** It saves for longer than the 250 ms that YARN's own kill leaves, and then exits 0. */
const SAVER = `
  trap 'echo $HERDWICK_INSTANCE >> told; sleep 2; until [ -e saved-may-end ]; do sleep 0.2; done
    echo $HERDWICK_INSTANCE >> saved; exit 0' TERM
  ${SIGN_IN}
  sleep 600 & wait`;

describeWith(YARN, 'a YARN that enforces its limits', () => {
  const shared = new SharedYarn({ nodes: 1, set });

  it('kills a program for `fetch`, and neither the examples nor the worker library', async () => {
    const { client } = await Site.open(shared);
    const node = (...args) => ({ command: [process.execPath, ...args] });
    setSecret('greeter', 'password');
    await json('apply', join(ROOT, 'examples/shop.yaml'));
    await json('apply', GREETER);
    await client.apply({ name: 'user', roles: { a: node(box.file('user.mjs', LIBRARY_USER)) } });
    const apps = ['shop', 'greeter', 'user'];
    for (const app of apps) await json('wait', app, '--for', 'ready');

    const proxy = async () => (await json('logs', 'shop', 'proxy')).logs[0]?.text ?? '';
    await expect.poll(proxy, PATIENT).toContain('http:');
    const reply = await fetch(/http:\S+/.exec(await proxy())[0]);
    expect(await reply.text()).toMatch(/^Hello from web-\d.*\n {2}via proxy-0/);
    const [visit, password] = [await greeter(), setSecret('greeter', 'password')];
    await expect.poll(() => visit(password), PATIENT).toContain('This is visit');
    expect(JSON.stringify(await json('send', 'user', 'ping'))).toContain('pong');

    // The monitor has looked at all the others by the time that it has killed this one.
    await client.apply({
      name: 'fetcher',
      roles: { a: { ...node('-e', FETCHER), restart: 'never' } },
    });
    const lastFailure = async () => (await client.status('fetcher')).roles.a.lastFailure ?? '';
    await expect.poll(lastFailure, PATIENT).toMatch(/ran out of memory[^]*virtual memory/i);
    for (const app of apps) {
      const { roles } = await client.status(app);
      for (const role of Object.values(roles)) {
        expect(role).toMatchObject({ failed: 0, ready: role.desired });
      }
    }
  });

  it.each(['the same sidecar', 'a successor'])(
    'a job that is named in a notice gets to save, and has not succeeded for %s',
    async (who) => {
      const site = await Site.open(shared);
      const resources = { memory: '2Gi' };
      const stop = { grace: '5m' };
      const work = { command: inBox(SAVER), instances: 4, restart: 'never', resources, stop };
      await site.client.apply({ name: 'app', roles: { work } });
      await expect.poll(living, PATIENT).toHaveLength(4);
      await expect.poll(async () => (await site.status()).roles.work.running, PATIENT).toBe(4);

      const roles = { web: { command: 'exec sleep 600', resources } };
      await site.client.apply({ name: 'owed', queue: 'owed', roles });
      await expect.poll(() => lines('told'), PATIENT).toHaveLength(1);
      if (who === 'a successor') await site.kill('sidecar');
      box.file('saved-may-end', '');
      await expect.poll(() => lines('saved'), PATIENT).toEqual(lines('told'));
      if (who === 'a successor') site.startSidecar();

      await expect.poll(() => site.status('owed'), PATIENT).toMatchObject({ state: 'running' });
      const counts = { preempted: 1, succeeded: 0, failed: 0, running: 3, requested: 1 };
      await expect
        .poll(async () => (await site.status()).roles.work, PATIENT)
        .toMatchObject(counts);
      await json('stop', 'owed');
      await expect.poll(living, PATIENT).toHaveLength(4);
      expect(launches().slice(4)).toMatchObject([{ instance: lines('told')[0], attempt: 2 }]);
    },
  );
});
