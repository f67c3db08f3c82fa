// Users' stores and backups must open in every later version. So never make these fixtures anew:
// for a new format, add a folder beside them.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Client } from '../../lib/client/client.ts';
import { until } from '../support/bin.ts';
import { box, json } from './workers.ts';

const FIXTURES = join(import.meta.dirname, 'fixtures/format-1');
const NAMED_TOKEN = 'hwk_dummy-dummy-dummy-dummy-dummy-dummy-dummy-d';

const copy = (path: string) =>
  cpSync(join(FIXTURES, path), join(box.dir, path), { recursive: true });

const WAYS = {
  'data folder': () => copy('data'),
  'data folder that has been taken over'() {
    copy('data');
    const store = join(box.dir, 'data/store');
    rmSync(store, { recursive: true });
    cpSync(join(FIXTURES, '../folder-2/store'), store, { recursive: true });
  },
  async 'data folder that `backup` has opened first'() {
    copy('data');
    expect(await json('backup', 'state', '--data', 'data')).toMatchObject({ apps: 2, items: 36 });
  },
  async 'data folder that has refused a restore'() {
    copy('data');
    const refused = await box.herdwick('restore', join(FIXTURES, 'backup.jsonl'), '--data', 'data');
    expect([refused.code, refused.stderr]).toEqual([4, expect.stringContaining('not empty')]);
  },
  async backup() {
    copy('data/secrets.json');
    const restored = await json('restore', join(FIXTURES, 'backup.jsonl'), '--data', 'data');
    expect(restored).toMatchObject({ apps: 2, items: 36 });
  },
};

describe('format 1', () => {
  it.each(Object.keys(WAYS))('a %s opens with all that it holds, and goes on', async (way) => {
    await WAYS[way]();
    const server = box.start(['serve', '--port', '0', '--json', '--data', 'data', '--hosts', '2']);
    await until('serve to listen', () => server.stdout.includes('\n') || server.code !== undefined);
    expect(server.code, server.stderr).toBeUndefined();
    const { url } = JSON.parse(server.stdout);
    const [admin, named] = ['dummy-token', NAMED_TOKEN].map((token) => new Client({ url, token }));

    expect(await admin.list()).toMatchObject([
      { name: 'shop', state: 'stopped' },
      { name: 'waiting', state: 'pending' },
    ]);
    expect(await named.list()).toMatchObject([{ name: 'shop' }]);
    const headers = { authorization: 'Bearer dummy-token' };
    const { secrets } = await (await fetch(`${url}/v1/webhook-secrets`, { headers })).json();
    expect(secrets).toContainEqual(expect.objectContaining({ cluster: 'east', accepted: true }));

    // The first two runs are in the snapshot, and the last is in the commits after it.
    const runs = await named.runs('shop');
    expect(runs.map(({ state }) => state)).toEqual(['stopped', 'killed', 'stopped']);
    const { history } = await named.history('shop');
    expect(history[0]).toMatchObject({ version: 1, by: 'shop-ci' });
    expect(history).toContainEqual(expect.objectContaining({ by: 'admin' }));

    await named.start('shop');
    await expect.poll(async () => (await named.status('shop')).roles.web.ready).toBe(3);
    const placed = { placement: 'placed' };
    expect((await named.instances('shop')).instances).toMatchObject([placed, placed, placed]);
  });
});
