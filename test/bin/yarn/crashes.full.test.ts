import { expect, it } from 'vitest';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { killWorker, Site, sleepers } from './site.ts';

const around = (pattern: string) => [{ before: pattern }, { after: pattern }];
const storing = (kind: string) => around(`"key":"${kind}/[^"]*","value"`);
const reporting = (type: string) => around(`"type":"${type}"`);

const SUBMIT = [
  ...around('getNewApplication'),
  ...storing('application'),
  ...around('submitApplication'),
  { before: 'getApplicationReport' },
  { on: 'YARN_AM_RM_TOKEN' },
  ...storing('amrm-token'),
];
const REGISTER = around('registerApplicationMaster');
const ALLOCATE = [
  ...storing('ask'),
  // An ask has a row named `*`.
  ...around('allocate.*\\x12\\x01\\*'),
  { on: 'ContainerToken' },
  ...reporting('allocated'),
];
const START = [
  ...around('startContainers'),
  { after: 'getContainerStatuses' },
  ...reporting('started'),
];
const ENDING = [{ on: 'Exit code is 137' }, ...reporting('completed')];
const STOP = [
  ...around('signalToContainer'),
  ...around('finishApplicationMaster'),
  { before: '"type":"rm-ended"' },
];

const PLAIN = {
  start: [...SUBMIT, ...REGISTER, ...ALLOCATE, ...START],
  change: [...REGISTER, ...ALLOCATE, ...START, ...ENDING],
  stop: STOP,
};

/** Only the points at which a holder makes a difference. */
const HELD = {
  start: [
    { after: 'submitApplication' },
    { on: 'herdwick-sealed-token' },
    { after: '"key":"attempt/","value"' },
    { after: 'registerApplicationMaster' },
    { on: 'ContainerToken' },
    ...around('startContainers'),
  ],
  change: [{ after: 'getContainers' }, { on: 'ContainerToken' }, { on: 'Exit code is 137' }],
  stop: [...around('finishApplicationMaster'), { before: '"type":"rm-ended"' }],
};

for (const [version, holder] of [
  ['3.5.0', false],
  ['3.3.6', false],
  ['3.5.0', true],
] as const) {
  const title = `kill -9 of the sidecar, on Hadoop ${version}${holder ? ', with a holder' : ''}`;
  describeWith(YARN, title, () => {
    const points = holder ? HELD : PLAIN;
    // Hadoop 3.3 grants only at a node's heartbeat.
    const set = { 'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': '300' };
    const shared = new SharedYarn({ version, set, holder });

    async function replace(site: Site): Promise<void> {
      await expect.poll(() => site.sidecar.code).toBe('SIGKILL');
      site.startSidecar();
    }

    /** An app of two, and then a sidecar that will die. */
    async function armed(tripwire: object): Promise<Site> {
      const site = await Site.open(shared);
      await site.client.apply(sleepers(2));
      await site.settles(2);
      await site.kill('sidecar');
      site.startSidecar(tripwire);
      return site;
    }

    it.each(points.start)('of a new app, %j', async (wire) => {
      const site = await Site.open(shared, { sidecar: false });
      site.startSidecar(wire);
      await site.client.apply(sleepers(4));
      await replace(site);
      await site.settles(4);
      expect((await site.status()).roles.web).toMatchObject({ failed: 0, lost: 0 });
      await site.client.stop('app');
      await site.ends('stopped', 'ENDED');
    });

    it.each(points.change)('of an app that heals and grows, %j', async (wire) => {
      const site = await armed(wire);
      killWorker('web-1');
      await site.client.flex('app', { roles: { web: 4 } });
      await replace(site);
      await site.settles(4, 5);
      const counts = { failed: 1, lost: 0, lastFailure: expect.stringContaining('137') };
      expect((await site.status()).roles.web).toMatchObject(counts);
    });

    it.each(points.stop)('of an app that stops, %j', async (wire) => {
      const site = await armed(wire);
      await site.client.stop('app');
      await replace(site);
      await site.ends('stopped', 'ENDED');
      expect((await site.status()).roles.web).toMatchObject({ started: 2, failed: 0, lost: 0 });
    });
  });
}
