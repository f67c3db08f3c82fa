import { expect, test } from 'vitest';
import { box, json } from '../bin/workers.ts';
import { expectFault, faults } from './doctor.ts';

test('doctor passes a sound server, and names each fault until it is mended', async () => {
  const server = await box.serve();
  const roles = { web: { command: 'exec sleep 600' } };
  await server.client.apply({ name: 'shop', roles });
  await json('wait', 'shop');
  const { code, stdout } = await box.herdwick('doctor');
  expect([code, stdout.match(/^\w+ +\w+/gm).join()]).toEqual([
    0,
    ['url', 'version', 'token', 'store', 'apps', 'sidecar', 'ticks', 'clock']
      .map((check) => `ok       ${check}`)
      .join(),
  ]);

  await expectFault(/^failed token: .*Set HERDWICK_TOKEN/, { HERDWICK_TOKEN: 'another' });

  await server.client.apply({ name: 'far', cluster: 'edge', roles });
  await expectFault(/^failed sidecar: .*never had a sidecar.*`herdwick sidecar --cluster edge`/);
  box.start(['sidecar', '--cluster', 'edge']);
  await json('wait', 'far');
  expect(await faults()).toEqual([]);

  const api = { command: 'exec sleep 600', instances: 3, ports: ['http'], stop: { drain: 0 } };
  const caller = { command: 'exec sleep 600', env: { API: '${api.http}' } };
  await server.client.apply({ name: 'peers', roles: { api, caller } });
  await json('wait', 'peers');
  const flexed = await box.herdwick('flex', 'peers', 'api=2', '--wait');
  expect([flexed.code, flexed.stderr]).toEqual([
    0,
    expect.stringContaining('1 of 3 addresses is gone'),
  ]);
  await expectFault(/^warning apps: In peers, .*address that is gone.*`herdwick status peers`/);

  server.child.kill('SIGKILL');
  await server.ended;
  await expectFault(/^failed url: .*nothing is listening.*Start the server/);
});

test('doctor finds a local server and its token, or says that there is none', async () => {
  const unset = { HERDWICK_TOKEN: '' };
  await expectFault(/^failed url: No server was found.*`herdwick serve`/, unset);
  const server = box.start(['serve', '--port', '0', '--data', 'data', '--json']);
  await expect.poll(() => server.stdout).toContain('\n');
  await expect.poll(() => faults(unset)).toEqual([]);
  await expectFault(/^failed url: .*running on other/, unset, '--data', 'other');
});
