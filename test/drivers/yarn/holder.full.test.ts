import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { readHadoopConfig } from '../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { YARN } from '../../support/yarn.ts';
import { driverContract } from '../contract/driver.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';

const SLEEPER = 'echo $$; exec sleep 600';
const QUICK = { 'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': '200' };
const PATIENT = { timeout: 90_000 };

const reason = (h: Harness) => h.all('waiting').at(-1)?.reason;

async function killHolder(shared: SharedYarn, h: Harness): Promise<void> {
  const hadoop = new Hadoop(readHadoopConfig(shared.yarn.confDir, {}), {}, systemClock);
  const { container } = JSON.parse(h.checkpoint.get('attempt/')!);
  const app = async () => JSON.parse(h.checkpoint.get('application/')!).id;
  const { attempt } = await hadoop.rm.getApplicationReport(await app());
  await expect
    .poll(async () => {
      await hadoop.rm.signalToContainer(container, 'kill').catch(() => {});
      return (await hadoop.rm.getApplicationReport(await app())).attempt;
    })
    .toBeGreaterThan(attempt);
  hadoop.close();
}

describeWith(YARN, 'Hadoop 3.3.6, with a holder', () => {
  driverContract(new SharedYarn({ version: '3.3.6', set: QUICK, holder: true }).drivers);
});

describeWith(YARN, 'a holder', () => {
  // Programs put here hide the node's own.
  const bin = mkdtempSync(join(tmpdir(), 'herdwick-bin-'));
  afterAll(() => rmSync(bin, { recursive: true }));
  const set = {
    ...QUICK,
    'yarn.nodemanager.admin-env': `PATH=${bin}:/usr/bin:/bin`,
    'yarn.scheduler.capacity.maximum-am-resource-percent': '0.001',
  };
  const shared = new SharedYarn({ nodes: 1, set, holder: true });

  function sabotage(program: string, words: string): () => void {
    const path = join(bin, program);
    writeFileSync(path, `#!/bin/sh\necho '${words}' >&2\nexit 1\n`);
    chmodSync(path, 0o755);
    const mend = () => rmSync(path, { force: true });
    onTestFinished(mend);
    return mend;
  }

  test('shows its token in nothing that YARN serves', async () => {
    const h = new Harness(await shared.drivers()());
    await h.first('hosts');
    const [app] = await shared.liveApps();
    const { container } = JSON.parse(h.checkpoint.get('attempt/')!);
    const api = `http://${app.amHostHttpAddress}/ws/v1/node/containers/${container}`;
    const get = async (path) => (await fetch(api + path)).text();
    const names = [...(await get('/logs')).matchAll(/"fileName":"([^"]+)"/g)].map(([, n]) => n);
    const served = (await Promise.all(['', ...names.map((n) => `/logs/${n}`)].map(get))).join();
    expect(served).toContain('herdwick-sealed-token');

    const secrets = [
      JSON.parse(h.checkpoint.get('amrm-token/')!).password,
      JSON.parse(h.checkpoint.get('application/')!).holder.key,
    ].flatMap((text) => [text, Buffer.from(text, 'base64').toString('hex')]);
    const everything = served + JSON.stringify(app);
    expect(secrets.filter((secret) => everything.includes(secret))).toEqual([]);
  });

  test('stays, with an unlaunched grant, when a new driver takes over', async () => {
    const open = shared.drivers();
    const old = new Harness(await open());
    const { container } = await old.grant();
    await expect.poll(() => old.checkpoint.has(`grant/${container}`)).toBe(true);
    await old.driver.close();
    const h = new Harness(await open(), old.ref, old.checkpoint);
    h.launch(container, SLEEPER);
    await h.first('started', container);
    await h.grant();
    await expect.poll(() => h.checkpoint.has(`grant/${container}`)).toBe(false);
    expect(JSON.parse(h.checkpoint.get('attempt/')!).number).toBe(1);
  });

  test('that the AM limit holds back says so, and its run can still be stopped', async () => {
    const driver = await shared.drivers()();
    await new Harness(driver).grant();
    const h = new Harness(driver, { app: 'second', run: 'run-2' });
    await expect.poll(() => reason(h)).toContain('maximum-am-resource-percent');
    h.run.execute({ type: 'finish', state: 'stopped', diagnostics: '' });
    expect((await h.first('rm-ended')).state).toBe('stopped');
    await expect.poll(() => shared.liveApps()).toHaveLength(1);
  });

  test('that cannot seal says why, and meanwhile containers are watched and stopped', async () => {
    const h = new Harness(await shared.drivers()());
    const [kept, released] = [await h.start(SLEEPER), await h.start(SLEEPER)];
    const pid = Number(await h.line(kept));
    await h.line(released);
    const mend = sabotage('openssl', 'unknown option -pbkdf2');
    await killHolder(shared, h);
    await expect.poll(() => reason(h)).toMatch(/unknown option -pbkdf2.*OpenSSL 1\.1\.1/);
    h.release(released, 600_000);
    expect((await h.first('completed', released)).exitCode).toBe(143);

    mend();
    await expect.poll(() => reason(h), PATIENT).toBeUndefined();
    await h.grant();
    expect([isAlive(pid), h.all('completed', kept)]).toEqual([true, []]);
  });

  test("that never starts fails a new run, with the node's words", async () => {
    sabotage('base64', 'broken');
    const h = new Harness(await shared.drivers()());
    await expect
      .poll(() => h.all('rm-ended'), PATIENT)
      .toMatchObject([{ state: 'failed', message: expect.stringMatching(/holder.*bash 4\.4/) }]);
    await expect.poll(() => shared.liveApps()).toEqual([]);
  });
});

describeWith(YARN, 'a holder under the Fair Scheduler, whose NM keys change often', () => {
  const set = {
    ...QUICK,
    'yarn.nm.liveness-monitor.expiry-interval-ms': '8000',
    'yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs': '25',
  };
  const shared = new SharedYarn({ nodes: 1, scheduler: 'fair', set, holder: true });
  const inRmLog = (text: string): number =>
    readFileSync(join(shared.yarn.dir, 'rm0/log'), 'utf8').split(text).length - 1;

  test("leaves a successor able to ask the NM about an earlier holder's container", async () => {
    const open = shared.drivers();
    const old = new Harness(await open());
    const container = await old.start(SLEEPER);
    await old.first('started', container);
    await killHolder(shared, old);
    await expect.poll(() => old.checkpoint.get('attempt/')).toMatch(/"number":2.*"registered"/);
    await old.driver.close();
    const changes = () => inRmLog('NMTokenSecretManagerInRM: Activating next master key');
    const before = changes();
    await expect.poll(changes, PATIENT).toBeGreaterThanOrEqual(before + 2);

    const h = new Harness(await open(), old.ref, old.checkpoint);
    expect(await h.inventory()).toMatchObject([{ container, started: true }]);
    await h.line(await h.start(SLEEPER));
  });

  test('is not taken for a leftover while its containers wait for the next', async () => {
    const open = shared.drivers();
    const old = new Harness(await open());
    const pid = Number(await old.line(await old.start(SLEEPER)));
    await old.driver.close();
    await killHolder(shared, old);
    const warnings = [];
    (await open()).tidy!(
      async (runs) => runs,
      (message) => warnings.push(message),
    );
    await expect.poll(() => warnings).toEqual([expect.stringContaining('left to run on')]);
    expect([isAlive(pid), (await shared.liveApps()).length]).toEqual([true, 1]);
  });
});
