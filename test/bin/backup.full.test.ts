import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { ListTablesCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { expect, it, onTestFinished } from 'vitest';
import { writeBackup } from '../../bin/backup-file.ts';
import { range } from '../store/steps.ts';
import { awsEnv, clientFor, startDynalite } from '../support/dynamo.ts';
import { PYTHON, startMoto } from '../support/moto.ts';
import { describeWith } from '../support/prerequisite.ts';
import { isAlive } from '../support/processes.ts';
import { move, resize, SPEC, stop } from './move.ts';
import { box, json, lines, living, livingNames } from './workers.ts';

describeWith([PYTHON], 'on moto', () => {
  it('a live app moves to a table and back', () => move(startMoto));
});

it('an older state keeps what still runs, and ends at its own sizes', async () => {
  let server = await box.serve();
  await server.client.apply(SPEC);
  await resize(server, 2);
  await json('backup', 'older');
  const [doomed, spared] = living();
  process.kill(doomed.pid, 'SIGKILL');
  await resize(server, 3);
  const stranger = { command: 'echo $$ > stranger; exec sleep 600' };
  await server.client.apply({ name: 'later', roles: { stranger } });
  await expect.poll(() => lines('stranger')).toHaveLength(1);

  await stop(server);
  renameSync(join(server.data, 'store'), join(box.dir, 'old-store'));
  await json('restore', 'older', '--older');
  server = await box.serve();
  await expect.poll(async () => (await server.client.status('app')).surplus).toBeGreaterThan(0);
  await resize(server, 2);
  expect(livingNames()).toEqual(['web-0', 'web-1']);
  expect(living()).toContainEqual(spared);
  await resize(server, 3);
  expect(isAlive(Number(lines('stranger')[0])), 'a run that the backup lacks').toBe(true);
});

it('a restore that is killed leaves a store that says so, and can be repeated', async () => {
  const store = await startDynalite();
  const admin = clientFor(store.endpoint);
  onTestFinished(() => (admin.destroy(), store.close()));
  // Several pages of a scan and of a query.
  async function* items() {
    for (const sk of range(1500)) yield { pk: 'filler', sk, data: Buffer.alloc(2000, sk) };
  }
  await writeBackup(join(box.dir, 'large'), items());
  Object.assign(box.env, awsEnv(store.endpoint), { HERDWICK_TABLE: 'large' });

  const nothing = await box.herdwick('backup', 'large');
  expect(nothing).toMatchObject({ code: 3, stderr: 'There is nothing in the table large.\n' });
  expect((await admin.send(new ListTablesCommand())).TableNames).toEqual([]);
  const nowhere = await box.start(['backup', 'copy'], { AWS_REGION: '' }).ended;
  expect([nowhere.code, nowhere.stderr]).toEqual([2, expect.stringContaining('AWS_REGION')]);

  const restore = box.start(['restore', 'large']);
  const count = () => admin.send(new ScanCommand({ TableName: 'large', Limit: 20 }));
  await expect.poll(async () => (await count()).Count).toBe(20);
  restore.child.kill('SIGKILL');
  expect((await restore.ended).code).toBe('SIGKILL');
  const { url } = await box.serve(['--driver', 'none']);
  const headers = { authorization: `Bearer ${box.env.HERDWICK_TOKEN}` };
  const list = () => fetch(`${url}/v1/apps`, { headers }).then((reply) => reply.json());
  expect(await list()).toMatchObject({ status: 503, detail: expect.stringContaining('restore') });
  expect((await box.herdwick('backup', 'copy')).code).toBe(4);

  await json('restore', 'large');
  expect(await list()).toEqual({ apps: [] });
  expect((await box.herdwick('restore', 'large')).stderr).toContain('not empty');
  await json('backup', 'copy');
  const filler = (name) => readFileSync(join(box.dir, name), 'utf8').match(/.*"filler".*/g);
  const parsed = (name) =>
    Object.fromEntries(
      filler(name)
        .map(JSON.parse)
        .map(({ item }) => [item.sk, item]),
    );
  expect(parsed('copy')).toEqual(parsed('large'));
});
