import { join } from 'node:path';
import { expect, it } from 'vitest';
import { newWebhookSecret } from '../../lib/protocol/signing.ts';
import { SharedYarn } from '../drivers/yarn/cluster.ts';
import { SECRET } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { YARN } from '../support/yarn.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { Fleet, PATIENT, SharedZooKeeper } from './fleet.ts';
import { halt, newSecret, untilOnlyNeeded, withSecrets } from './rotation.ts';
import { box, json, SIGN_IN } from './workers.ts';
import { killWorker, Site, sleepers } from './yarn/site.ts';

const MEMBER = `${SIGN_IN}; exec '${process.execPath}' '${join(import.meta.dirname, 'member.js')}'`;

describeWith(ZOOKEEPER, 'sidecars that are restarted in turn, the standby first', () => {
  const shared = new SharedZooKeeper();

  it('take workers, with their ranks, from one root secret to another', async () => {
    const fleet = await Fleet.open(shared);
    const add = (role, ...secrets) =>
      fleet.add(role, [], { ...withSecrets(...secrets), HERDWICK_ZOOKEEPER_AUTH: 'ops:password' });
    let [active, standby] = [await add('active', SECRET), await add('standby', SECRET)];
    const restartBoth = async (...secrets) => {
      await halt(standby);
      const next = await add('standby', ...secrets);
      await halt(active);
      await fleet.becomes(next, 'active');
      [active, standby] = [next, await add('standby', ...secrets)];
    };
    const redeploy = async (...secrets) => {
      await halt(fleet.server);
      const port = ['--port', new URL(fleet.server.url).port];
      fleet.server = await box.serve(['--driver', 'none', ...port], withSecrets(...secrets));
    };
    const app = await fleet.herdwick.start(sleepers(2, { command: MEMBER }));
    const answers = async () => (await app.send('who')).answers.map(({ result }) => result);
    const before = await answers();
    expect(before.map(({ rank }) => rank).sort()).toEqual([0, 1]);

    const root = newWebhookSecret();
    await redeploy(root, SECRET);
    await restartBoth(root, SECRET);
    await untilOnlyNeeded(fleet.server, (await json('webhook-secret', 'list')).secrets[0]);
    expect(await answers()).toEqual(before);
    await redeploy(root);
    await restartBoth(root);
    expect(await answers()).toEqual(before);

    await app.flex({ web: 3 });
    await fleet.settles(3);
    const ranks = async () => (await fleet.server.client.status('app')).ranks;
    await expect.poll(ranks, PATIENT).toEqual({ registered: 3, live: 3 });
  });
});

describeWith(YARN, "a run on YARN, whose RM's tokens were sealed under the root secret", () => {
  const shared = new SharedYarn();

  it("goes on under its cluster's secret alone", async () => {
    const site = await Site.open(shared);
    await site.client.apply(sleepers(2));
    await site.settles(2);
    const own = await newSecret();
    const restart = async (...secrets) => {
      await site.kill('sidecar');
      Object.assign(box.env, withSecrets(...secrets));
      site.startSidecar();
    };

    await restart(own.secret);
    await site.client.flex('app', { roles: { web: 3 } });
    await expect.poll(async () => (await site.status()).roles.web.why).toContain('sealed under');
    await restart(own.secret, SECRET);
    await untilOnlyNeeded(site.server, own);
    await site.settles(3);

    await restart(own.secret);
    killWorker('web-0');
    await site.settles(3, 4);
    await site.client.stop('app');
    await site.ends('stopped', 'ENDED');
  });
});
