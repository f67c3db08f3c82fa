import { expect, it } from 'vitest';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { box, living, SLEEPER } from '../workers.ts';
import { inBox, killWorker, Site, sleepers } from './site.ts';

const PATIENT = { timeout: 180_000, interval: 200 };

const SHORT = {
  'yarn.am.liveness-monitor.expiry-interval-ms': '6000',
  'yarn.nm.liveness-monitor.expiry-interval-ms': '10000',
  'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': '300',
  // Or the RM would try for 3 minutes to start a holder on an NM that has just died.
  'yarn.client.nodemanager-connect.max-wait-ms': '3000',
  'yarn.client.nodemanager-connect.retry-interval-ms': '500',
};

function helpers(shared: SharedYarn) {
  /** The newest application's current holder. */
  async function holder() {
    const { id } = (await shared.apps()).at(-1);
    const { appAttempt } = (await shared.yarn.rest(`apps/${id}/appattempts`)).appAttempts;
    const newest = appAttempt.sort((a, b) => a.id - b.id).at(-1);
    return { attempt: newest.id, host: newest.nodeId.split(':')[0] };
  }

  return {
    holder,

    async running(size = 3, role = {}): Promise<Site> {
      const site = await Site.open(shared);
      await site.client.apply(sleepers(size, role));
      await site.settles(size);
      return site;
    },

    async expiries(count: number): Promise<void> {
      const { attempt } = await holder();
      await expect
        .poll(async () => (await holder()).attempt, PATIENT)
        .toBeGreaterThanOrEqual(attempt + count);
    },
  };
}

async function goDown(site: Site): Promise<void> {
  await site.kill('sidecar');
  await site.kill('server');
}

async function comeBack(site: Site): Promise<void> {
  await site.startServer();
  site.startSidecar();
}

for (const version of ['3.5.0', '3.3.6']) {
  describeWith(YARN, `a run with a holder, on Hadoop ${version}`, () => {
    const shared = new SharedYarn({ version, set: SHORT, holder: true });
    const { holder, running, expiries } = helpers(shared);

    it.each(['alone', 'and a restart of the RM'])('outlives four expiries %s', async (how) => {
      const site = await running();
      const healthy = living().filter(({ instance }) => instance !== 'web-1');
      await goDown(site);
      await expiries(1);
      killWorker('web-1');
      await expiries(1);
      if (how !== 'alone') await shared.yarn.restartRm();
      await expiries(2);

      await comeBack(site);
      await site.settles(3, 4);
      expect(living()).toEqual(expect.arrayContaining(healthy));
      const { failed, lost, lastFailure } = (await site.status()).roles.web;
      if (how === 'alone') expect([failed, lastFailure]).toEqual([1, expect.stringMatching(/137/)]);
      expect(failed + lost).toBe(1);
      const containers = await site.client.all('app', 'containers', {}, {});
      expect(containers).toHaveLength(4);
      await site.client.stop('app');
      await site.ends('stopped', 'ENDED');
    });

    it.each(['down', 'up'])("outlives its holder's NM, while Herdwick is %s", async (state) => {
      const site = await running(3, { placement: { spread: true } });
      const { host } = await holder();
      await site.client.flex('app', {
        roles: { web: 2 },
        remove: [living().find((each) => each.host === host).instance],
      });
      await expect.poll(() => living()).toHaveLength(2);
      const [doomed, healthy] = living();
      if (state === 'down') await goDown(site);
      await shared.yarn.killNode(host, { containers: true });
      try {
        killWorker(doomed.instance);
        await expiries(state === 'down' ? 4 : 1);
        if (state === 'down') await comeBack(site);

        const settled = async () => [(await site.status()).settled, living().length];
        await expect.poll(settled, PATIENT).toEqual([true, 2]);
        expect(living()).toEqual([healthy, expect.objectContaining({ attempt: 2 })]);
        expect((await site.status()).roles.web).toMatchObject({ started: 4, failed: 1, lost: 0 });
        await site.client.stop('app');
        await site.ends('stopped', 'ENDED');
      } finally {
        await shared.yarn.startNode(host);
      }
    });

    it('goes on through a restart of the RM, and one of the sidecar after it', async () => {
      const site = await running();
      await shared.yarn.restartRm();
      await site.client.flex('app', { roles: { web: 4 } });
      await site.settles(4);
      await site.kill('sidecar');
      killWorker('web-0');
      site.startSidecar();
      await site.settles(4, 5);
      expect((await site.status()).roles.web).toMatchObject({ failed: 1, lost: 0 });
    });
  });
}

describeWith(YARN, 'holders and sidecars', () => {
  const set = { 'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': '300' };
  const shared = new SharedYarn({ set, holder: true, nodes: 2, ha: true });
  const { holder, running } = helpers(shared);

  it('a run keeps the mode that it began with, and one sidecar serves both', async () => {
    const site = await running(1);
    await site.kill('sidecar');
    site.startSidecar(undefined, false);
    const plain = { name: 'plain', roles: { w: { command: 'exec sleep 600' } } };
    await site.client.apply(plain);
    await site.client.flex('app', { roles: { web: 2 } });
    await expect
      .poll(() => site.yarnApps())
      .toMatchObject([
        { name: 'app', unmanagedApplication: false, runningContainers: 3 },
        { name: 'plain', unmanagedApplication: true, runningContainers: 1 },
      ]);

    await site.kill('sidecar');
    site.startSidecar();
    await site.client.flex('plain', { roles: { w: 3 } });
    await expect
      .poll(async () => (await site.yarnApps())[1])
      .toMatchObject({ unmanagedApplication: true, runningContainers: 3 });
  });

  it('a run follows a failover of the RM with the holder that it had', async () => {
    const site = await running(2);
    await shared.yarn.failover();
    killWorker('web-0');
    await site.settles(2, 3);
    expect((await holder()).attempt).toBe(1);
    await site.client.stop('app');
    await site.ends('stopped', 'ENDED');
  });

  it('a stop leaves nothing at the RM, though the workers ignore SIGTERM', async () => {
    // Holders expire after 10 minutes here, so only the stop can end this one.
    const site = await running(2, {
      command: inBox(`trap '' TERM; ${SLEEPER}`),
      stop: { grace: '2s' },
    });
    await site.client.stop('app');
    await site.ends('stopped', 'ENDED');
    expect(await site.client.all('app', 'containers', {}, {})).toMatchObject([
      { exitCode: 137 },
      { exitCode: 137 },
    ]);
  });

  it('the holder of a run that was destroyed while no sidecar ran is ended', async () => {
    const site = await running(0);
    await site.client.apply({ ...sleepers(0), name: 'idle' });
    await expect.poll(async () => (await site.yarnApps())[1]?.state).toBe('RUNNING');
    await site.kill('sidecar');
    await site.client.stop('app');
    await site.client.destroy('app');
    site.startSidecar();
    await expect
      .poll(() => site.yarnApps())
      .toMatchObject([{ state: 'KILLED' }, { state: 'RUNNING' }]);
    await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(1);
  });

  it('a run whose store is lost is named, runs on, and can be ended', async () => {
    const site = await running(1);
    const [{ id }] = await site.yarnApps();
    await goDown(site);
    const port = new URL(site.server.url).port;
    site.server = await box.serve(['--driver', 'none', '--port', port, '--data', 'empty']);
    site.startSidecar();
    await expect.poll(() => site.sidecar.stderr).toContain(`yarn application -kill ${id}`);
    expect(living()).toHaveLength(1);
    expect(await shared.apps('applicationTypes=herdwick&states=RUNNING')).toMatchObject([{ id }]);
    await shared.yarn.killApp(id);
    await expect.poll(living).toEqual([]);
    await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(0);
  });
});
