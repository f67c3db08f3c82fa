// Runs that would get a holder by default, on a cluster where none can start.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { halt } from '../rotation.ts';
import { box } from '../workers.ts';
import { Site, sleepers } from './site.ts';

describeWith(YARN, 'a service whose holder cannot start', () => {
  const bin = mkdtempSync(join(tmpdir(), 'herdwick-bin-'));
  writeFileSync(join(bin, 'openssl'), '#!/bin/sh\necho too old >&2\nexit 1\n', { mode: 0o755 });
  afterAll(() => rmSync(bin, { recursive: true }));
  const set = {
    'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': '200',
    'yarn.nodemanager.admin-env': `PATH=${bin}:/usr/bin:/bin`,
  };
  const shared = new SharedYarn({ nodes: 1, set });
  const startSidecar = (env = {}) => box.start(['sidecar', '--driver', 'yarn'], env);
  const said = async (...args) => (await box.herdwick(...args)).stdout.replace(/\s+/g, ' ');

  it('goes without, through a change of sidecar, and status and `doctor` say why', async () => {
    const site = await Site.open(shared, { sidecar: false });
    const sidecar = startSidecar();
    await site.client.apply(sleepers(1));
    await site.settles(1);
    await halt(sidecar, 'SIGKILL');
    startSidecar();
    await site.client.flex('app', { roles: { web: 2 } });
    await site.settles(2);
    expect(await site.yarnApps()).toMatchObject([
      { state: 'KILLED', diagnostics: expect.stringContaining('goes on without a holder') },
      { state: 'RUNNING', unmanagedApplication: true },
    ]);
    expect(await said('status', 'app')).toMatch(/has no holder.*too old.*OpenSSL/);
    expect(await said('doctor')).toMatch(/app: This run has no holder.*too old/);
    await site.client.stop('app');
    expect(await said('doctor')).not.toContain('holder');
  });

  it('goes without at once where an application has one attempt', async () => {
    const site = await Site.open(shared, { sidecar: false });
    const conf = join(box.dir, 'conf');
    cpSync(shared.yarn.confDir, conf, { recursive: true });
    const file = join(conf, 'yarn-site.xml');
    const one = '<name>yarn.resourcemanager.am.max-attempts</name><value>1</value>';
    writeFileSync(
      file,
      readFileSync(file, 'utf8').replace('</configuration>', `<property>${one}</property>$&`),
    );
    startSidecar({ HADOOP_CONF_DIR: conf });
    await site.client.apply(sleepers(1));
    await site.settles(1);
    expect(await site.yarnApps()).toMatchObject([{ unmanagedApplication: true }]);
    expect((await site.status()).caveat).toContain('allows one attempt');
  });

  it('still fails if its queue does not exist', async () => {
    const site = await Site.open(shared, { sidecar: false });
    startSidecar();
    await site.client.apply({ ...sleepers(1), queue: 'nowhere' });
    await expect.poll(async () => (await site.status()).state).toBe('failed');
    expect(await site.status()).toMatchObject({
      diagnostics: expect.stringMatching(/unknown queue/),
    });
    expect((await site.status()).caveat).toBeUndefined();
  });
});
