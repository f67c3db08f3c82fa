import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SECRET } from '../support/bin.ts';
import { halt, newSecret, untilOnlyNeeded, withSecrets } from './rotation.ts';
import { box, launches, lines, living, SIGN_IN, specFile } from './workers.ts';

const TELLER = `echo "$HERDWICK_SIDECAR $HERDWICK_WORKER_TOKEN" >> tokens; ${SIGN_IN}; exec sleep 600`;

async function fetchSecret(worker: string, spoil = '') {
  const [url, token] = worker.split(' ');
  const headers = { authorization: `Bearer ${token}${spoil}`, connection: 'close' };
  const response = await fetch(`${url}/v1/secrets/db`, { headers });
  return response.ok ? response.text() : response.status;
}

test("containers and their tokens outlive the move to a cluster's secret, and its rotation", async () => {
  const server = await box.serve(['--driver', 'none']);
  mkdirSync(join(box.dir, 'secrets/app'), { recursive: true });
  box.file('secrets/app/db', 'hush');
  const sidecarWith = (...secrets) =>
    box.start(['sidecar', '--data', 'sidecar', '--secrets', 'secrets'], withSecrets(...secrets));
  const grow = async (size) => {
    await server.client.flex('app', { roles: { web: size } });
    await expect.poll(living).toHaveLength(size);
  };

  const create = ['token', 'create', 'ann', '--access', 'write', '--apps', 'x,a*'];
  const ann = { HERDWICK_TOKEN: (await box.herdwick(...create)).stdout.trim() };
  const spec = { name: 'app', roles: { web: { command: TELLER, secrets: { DB: 'db' } } } };
  let sidecar = sidecarWith(SECRET);
  expect((await box.start(['apply', specFile(spec), '--wait'], ann).ended).code).toBe(0);

  const first = await newSecret();
  await halt(sidecar);
  sidecar = sidecarWith(first.secret, SECRET);
  await untilOnlyNeeded(server, first);
  await grow(2);

  const second = await newSecret();
  expect(await box.herdwick('webhook-secret', 'retire', first.id)).toMatchObject({
    stderr: expect.stringContaining('still needed by the sidecar of default, app.'),
  });
  await halt(sidecar, 'SIGKILL');
  sidecar = sidecarWith(second.secret, first.secret);
  await untilOnlyNeeded(server, second);
  expect((await box.herdwick('webhook-secret', 'retire', first.id)).code).toBe(0);
  await halt(sidecar, 'SIGKILL');
  expect((await sidecarWith(first.secret).ended).stderr).toContain('refused the sidecar');

  sidecarWith(second.secret);
  await grow(3);
  // Each was launched under another secret.
  for (const worker of lines('tokens')) {
    expect([await fetchSecret(worker), await fetchSecret(worker, 'x')]).toEqual(['hush', 401]);
  }
  expect(launches()).toHaveLength(3);
  const { stdout } = await box.herdwick('history', 'app');
  expect(stdout).toMatch(/created the app\. +by ann/);
  expect(stdout).not.toContain('changed secret');
});
