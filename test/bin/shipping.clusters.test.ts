import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { needPrograms } from '../support/prerequisite.ts';
import { allViews, filesUnder, setSecret, wholeStore } from './shipping.ts';
import { box, json, lines, specFile } from './workers.ts';

needPrograms('curl');

it("keeps a secret's values out of all that it stores and shows, through a restart", async () => {
  const values = [setSecret('app', 'db')];
  const home = `cd '${box.dir}'`;
  const call = 'curl -sS -H "Authorization: Bearer $HERDWICK_WORKER_TOKEN" "$HERDWICK_SIDECAR/v1';
  const command = `echo "out $DB"; cat conf >&2; ${home}; echo "$DB" >>launches
    until [ -e crash ]; do sleep 0.05; done; rm crash; ${call}/secrets/db" >&2; exit 3`;
  const web = {
    command,
    secrets: { DB: 'db' },
    files: { conf: { text: 'password=${DB}\n', template: true } },
    ready: { command: '[ -n "$DB" ]' },
    failures: { backoff: '1ms' },
  };
  let server = await box.serve();
  await json('apply', specFile({ name: 'app', roles: { web } }), '--wait');
  const messages = () => server.client.all('app', 'messages', {}, {});
  const crash = async (): Promise<string> => {
    const launched = lines('launches').length;
    box.file('crash', '');
    await expect.poll(() => lines('launches').length).toBe(launched + 1);
    return (await server.client.status('app')).roles.web.lastFailure;
  };

  await expect.poll(() => lines('launches')).toEqual(values);
  values.push(setSecret('app', 'db'));
  const announced = { name: 'secrets-changed', options: { secrets: ['db'] }, role: 'web' };
  await expect.poll(messages).toMatchObject([announced]);
  expect(await crash()).toMatch(/\npassword=\*\*\*\n\*\*\*$/);
  const shown = [await allViews(server.client, 'app')];
  expect(shown[0]).toContain('out ***');

  const old = server;
  old.child.kill('SIGKILL');
  await old.ended;
  values.push(setSecret('app', 'db'));
  server = await box.serve();
  await expect.poll(messages).toMatchObject([announced, announced]);
  expect(await crash()).toContain('left out, as it may hold an earlier value');
  expect(lines('launches')).toEqual(values);
  await json('kill', 'app');
  shown.push(JSON.stringify([await json('history', 'app'), await json('status', 'app')]));
  server.child.kill('SIGTERM');
  await server.ended;

  const store = await wholeStore(server.data);
  expect(store).toContain('password=***');
  const everything = [store, filesUnder(server.data), ...shown, old.stderr, server.stderr].join();
  expect(values.filter((value) => everything.includes(value))).toEqual([]);
});

it('names the file of a missing secret, and says that it runs no image', async () => {
  mkdirSync(join(box.dir, 'vault/other'), { recursive: true });
  box.file('vault/other/db', "another app's");
  const job = { command: 'true', restart: 'never', image: 'node:22', secrets: { DB: 'db' } };
  const file = specFile({ name: 'app', roles: { job } });
  const { code, stderr } = await box.herdwick('run', file, '--secrets', 'vault');
  expect([code, stderr]).toEqual([1, expect.stringContaining(join(box.dir, 'vault/app/db'))]);

  mkdirSync(join(box.dir, 'vault/app'));
  box.file('vault/app/db', 'its own');
  const again = await box.start(['run', file], { HERDWICK_SECRETS_DIR: 'vault' }).ended;
  expect([again.code, again.stderr]).toEqual([0, expect.stringMatching(/no images.*node:22/)]);
});
