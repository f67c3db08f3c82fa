import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { readHadoopConfig } from '../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { launches, living } from '../workers.ts';
import { killWorker, Site, sleepers } from './site.ts';

const PATIENT = { timeout: 180_000, interval: 200 };

async function running(shared: SharedYarn, size = 3, role = {}): Promise<Site> {
  const site = await Site.open(shared);
  await site.client.apply(sleepers(size, role));
  await site.settles(size);
  return site;
}

/** Shows that the run can still hear of an ending, get a grant, and launch. */
async function healsAndStops(site: Site, size: number): Promise<void> {
  const launched = launches().length;
  killWorker('web-0');
  await expect.poll(() => launches().length, PATIENT).toBeGreaterThan(launched);
  await site.settles(size, launched + 1);
  await site.client.stop('app');
  await site.ends('stopped', 'ENDED');
}

for (const version of ['3.5.0', '3.3.6']) {
  describeWith(YARN, `short timeouts on Hadoop ${version}`, () => {
    const set = {
      'yarn.am.liveness-monitor.expiry-interval-ms': '10000',
      'yarn.nm.liveness-monitor.expiry-interval-ms': '10000',
      'yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs': '31',
    };
    const shared = new SharedYarn({ version, set });
    const inRmLog = (text: string): number =>
      readFileSync(join(shared.yarn.dir, 'rm0/log'), 'utf8').split(text).length - 1;

    /** Until no key that is in use now can open a connection. */
    async function roll(): Promise<void> {
      const done = 'AMRMTokenSecretManager: Activating next master key';
      const begun = inRmLog('Rolling master-key for amrm-tokens');
      await expect.poll(() => inRmLog(done), PATIENT).toBeGreaterThan(begun);
    }

    it('outlives functions that are down for longer than the AM expiry', async () => {
      const site = await running(shared);
      await site.kill('server');
      killWorker('web-1');

      // An application that never sends a heartbeat shows when that is.
      const hadoop = new Hadoop(readHadoopConfig(shared.yarn.confDir, {}), {}, systemClock);
      for (const name of ['first', 'second']) {
        const { id } = await hadoop.rm.getNewApplication();
        await hadoop.rm.submitApplication({ id, name, type: 'control', tags: [] });
        const state = async () => (await hadoop.rm.getApplicationReport(id)).state;
        await expect.poll(state, PATIENT).toBe('failed');
      }
      hadoop.close();

      await site.startServer();
      await site.settles(3, 4);
      expect((await site.status()).roles.web).toMatchObject({ failed: 1, lost: 0 });
    });

    it('reconnects after the AMRM token has rolled, as does a new sidecar', async () => {
      const site = await running(shared);
      await roll();
      await site.client.flex('app', { roles: { web: 4 } });
      await site.settles(4);
      await site.kill('sidecar');
      site.startSidecar();
      await healsAndStops(site, 4);
    });

    it('replaces the containers of a killed NM, and counts no failure', async () => {
      const site = await running(shared, 2, { placement: { spread: true } });
      const [{ host }, survivor] = living();
      await shared.yarn.killNode(host, { containers: true });
      await expect.poll(() => launches().length, PATIENT).toBe(3);
      await site.settles(2, 3);
      expect(living()).toContainEqual(survivor);
      expect(living().map((each) => each.host)).not.toContain(host);
      expect((await site.status()).roles.web).toMatchObject({ lost: 1, failed: 0 });
    });
  });

  describeWith(YARN, `a restart of the RM, on Hadoop ${version}`, () => {
    const shared = new SharedYarn({ version });

    it('restarts no healthy container, and catches up on what happened meanwhile', async () => {
      const site = await running(shared);
      await shared.yarn.killRm();
      killWorker('web-1');
      await site.client.flex('app', { roles: { web: 5 } });
      const why = async () => (await site.status()).roles.web.why;
      await expect.poll(why).toMatch(/ResourceManager at 127\./);
      await shared.yarn.startRm();
      await site.settles(5, 6);
      expect((await site.status()).roles.web).toMatchObject({ failed: 1, lost: 0 });
      await healsAndStops(site, 5);
    });

    it.each(['alone', 'with the RM'])('replaces what an NM lost by restarting %s', async (how) => {
      const site = await running(shared, 2, { placement: { spread: true } });
      const [{ host }, survivor] = living();
      await shared.yarn.killNode(host, { containers: true });
      if (how !== 'alone') await shared.yarn.restartRm();
      await shared.yarn.startNode(host);
      await site.settles(2, 3);
      expect(living()).toContainEqual(survivor);
      expect((await site.status()).roles.web).toMatchObject({ lost: 1, failed: 0 });
      await healsAndStops(site, 2);
    });

    it('voids the grants of a dead sidecar, whose successor asks again', async () => {
      const site = await running(shared, 2);
      await site.kill('sidecar');
      await site.client.flex('app', { roles: { web: 4 } });
      await site.startSidecar({ before: 'startContainers' }).ended;
      await shared.yarn.restartRm();
      site.startSidecar();
      await site.settles(4);
      expect((await site.status()).roles.web.failed).toBe(0);
      await healsAndStops(site, 4);
    });
  });

  describeWith(YARN, `two RMs of Hadoop ${version}`, () => {
    const shared = new SharedYarn({ version, ha: true, nodes: 2 });

    it('follows a failover, and one back', async () => {
      const site = await running(shared);
      await shared.yarn.failover();
      await site.client.flex('app', { roles: { web: 4 } });
      await site.settles(4);
      await shared.yarn.failover({ graceful: true });
      await healsAndStops(site, 4);
    });
  });
}

describeWith(YARN, 'an RM with no recovery', () => {
  const set = { 'yarn.resourcemanager.recovery.enabled': 'false' };
  const shared = new SharedYarn({ set, nodes: 1 });

  it('fails its runs at a restart, and they say why', async () => {
    const site = await running(shared, 1);
    await shared.yarn.restartRm();
    await expect.poll(async () => (await site.status()).state, PATIENT).toBe('failed');
    expect((await site.status()).diagnostics).toContain('only with recovery enabled');
    await expect.poll(living).toEqual([]);
  });
});
