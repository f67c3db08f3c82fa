import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeCredentials } from '../../../lib/drivers/yarn/hadoop/credentials.ts';
import { WebIssuer } from '../../../lib/drivers/yarn/hadoop/login/web-issuer.ts';
import { SILENT_MS } from '../../../lib/drivers/yarn/holder/search.ts';
import { ROOT, Sandbox } from '../../support/bin.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { KERBEROS } from '../../support/yarn.ts';
import { driverContract } from '../contract/driver.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';
import { clientWith } from './hadoop/client.ts';

describeWith(KERBEROS, 'a Kerberos cluster at privacy', () => {
  const shared = new SharedYarn({ nodes: 2, kerberos: true });
  driverContract(shared.drivers);

  test("a token file alone runs a job, as the holder's own port passes the token out", async () => {
    const { yarn } = shared;
    const { token } = await new WebIssuer(clientWith(yarn).web, [yarn.web], 30_000).issue();
    const file = join(yarn.dir, 'rm.tokens');
    writeFileSync(file, writeCredentials({ tokens: new Map([['rm', token]]), secrets: new Map() }));
    const env = { HADOOP_TOKEN_FILE_LOCATION: file, KRB5CCNAME: undefined };
    const h = new Harness(await shared.drivers()(yarn.confDir, env));
    expect(await h.first('completed', await h.start('exit 7'))).toMatchObject({ exitCode: 7 });
    h.run.execute({ type: 'finish', state: 'succeeded', diagnostics: '' });
    await h.first('rm-ended');
    await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(0);
  });

  test('a holder that only our login keeps us from hearing is waited for', async () => {
    const { realm, hosts } = shared.yarn;
    const rename = async (from: string, to: string) => {
      for (const host of hosts)
        await realm.kadmin('renprinc', '-force', `${from}/${host}`, `${to}/${host}`);
    };
    await rename('HTTP', 'hidden');
    const env = { KRB5_CLIENT_KTNAME: realm.keytab };
    const h = new Harness(await shared.drivers()(undefined, env));
    const request = h.request();
    try {
      await expect.poll(() => h.all('waiting').at(-1)?.reason).toMatch(/holder on .*principal/);
      // Beyond the time after which a silent holder is replaced.
      const due = Date.now() + SILENT_MS + 5000;
      await expect.poll(() => Date.now(), { timeout: 2 * SILENT_MS }).toBeGreaterThan(due);
    } finally {
      await rename('hidden', 'HTTP');
    }
    await h.first('allocated', request);
    const [{ id }] = await shared.liveApps();
    const { appAttempts } = await shared.yarn.rest(`apps/${id}/appattempts`);
    expect(appAttempts.appAttempt).toHaveLength(1);
  });

  test("the program runs the README's example with only the cluster's variables", async () => {
    const box = new Sandbox();
    onTestFinished(() => box.close().then(() => shared.clear()));
    await box.serve(['--driver', 'none']);
    const sidecar = box.start(['sidecar', '--driver', 'yarn'], shared.yarn.env);
    const succeed = async (...args) => {
      const { code, stdout, stderr } = await box.herdwick(...args);
      expect(code, stderr).toBe(0);
      return stdout;
    };
    await succeed('apply', join(ROOT, 'examples/shop.yaml'), '--wait');
    await expect.poll(() => succeed('logs', 'shop', 'web-0')).toMatch(/pid \d+/);
    expect(await shared.liveApps()).toMatchObject([{ name: 'shop', user: 'alice' }]);
    await succeed('stop', 'shop');
    await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(0);
    sidecar.child.kill('SIGTERM');
    expect(await sidecar.ended).toMatchObject({ code: 0 });
    expect(sidecar.stderr.trim().split('\n')).toHaveLength(1);
  });
});
