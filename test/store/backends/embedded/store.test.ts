import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { lock } from '../../../../bin/data-folder.ts';
import { openEmbeddedStore, storeFolder } from '../../../../bin/stores/embedded.ts';
import { readerOf, serveReads } from '../../../../bin/stores/embedded-reader.ts';
import { DynamoDbBackend } from '../../../../lib/store/backends/dynamodb.ts';
import { WholeTable } from '../../../../lib/store/backup/whole-table.ts';
import { clientFor, startDynalite } from '../../../support/dynamo.ts';
import { range } from '../../steps.ts';
import { expectReleaseItems } from './cuts.ts';
import { filling } from './filling.js';
import { itemsIn, RELEASE_DATA, scratch } from './stores.ts';

const item = { pk: 'p', sk: 's', format: 2 };

async function opened(dir = scratch()) {
  const backend = await openEmbeddedStore(dir);
  onTestFinished(() => backend.close());
  return { dir, folder: storeFolder(dir), backend };
}

function ofTheRelease(dir = scratch()) {
  fs.cpSync(join(RELEASE_DATA, 'store'), storeFolder(dir), { recursive: true });
  return dir;
}

describe("a folder of the release's", () => {
  it('is taken over whole, once', async () => {
    const dir = ofTheRelease();
    const said = [];
    for (let starts = 0; starts < 2; starts++)
      await (await openEmbeddedStore(dir, { log: (line) => said.push(line) })).close();
    expect(said).toEqual([expect.stringContaining('Took over')]);
    await expectReleaseItems(dir);
  });

  it('may be large, and hold items of both formats', async () => {
    const dir = scratch();
    const server = await startDynalite({ path: storeFolder(dir) });
    const client = clientFor(server.endpoint);
    const items = range(50).map((sk) => ({ ...item, sk, format: 1 + (sk % 2), data: filling(sk) }));
    for (const each of items) await new DynamoDbBackend(client, 'herdwick').put(each);
    client.destroy();
    await server.close();
    const found = await itemsIn(dir);
    const plain = (each) => ({ ...each, data: each.data.toString('base64') });
    expect(items.map(({ sk }) => plain(found.get(`p ${sk}`)))).toEqual(items.map(plain));
  });

  it.each([
    ['CURRENT is missing', (at) => fs.rmSync(at('CURRENT'))],
    ['CURRENT is damaged', (at) => fs.writeFileSync(at('CURRENT'), '')],
    ['missing files', (at) => fs.rmSync(at('000008.ldb'))],
    ['Move one of them away', (at) => fs.mkdirSync(at('items'))],
  ])('is refused, and kept, if it is strange: %s', async (words, spoil) => {
    const dir = ofTheRelease();
    const at = (name) => join(storeFolder(dir), name);
    spoil(at);
    await expect(openEmbeddedStore(dir)).rejects.toThrow(words);
    expect(fs.existsSync(at('000014.ldb'))).toBe(true);
  });
});

describe('a folder of its own', () => {
  it('is private, and never begun anew when its items have gone', async () => {
    const { dir, folder, backend } = await opened();
    expect(fs.statSync(folder).mode & 0o777).toBe(0o700);
    await backend.close();
    fs.rmSync(join(folder, 'items'), { recursive: true });
    await expect(openEmbeddedStore(dir)).rejects.toThrow('is missing. Restore a backup');
  });

  it.each(['items', 'items/*'])(
    'takes no write once %s has been put back under it',
    async (what) => {
      const { dir, folder, backend } = await opened();
      const [items, copy] = [join(folder, 'items'), join(dir, 'copy')];
      fs.cpSync(items, copy, { recursive: true });
      await backend.put(item);
      const gone = what === 'items' ? [''] : fs.readdirSync(items);
      for (const name of gone) fs.rmSync(join(items, name), { recursive: true });
      fs.cpSync(copy, items, { recursive: true });
      for (const sk of 'ab') await expect(backend.put({ ...item, sk })).rejects.toThrow('replaced');
      expect(await backend.get(item)).toEqual(item);
    },
  );

  it('can be locked after a power cut has emptied the files of its lock', async () => {
    const dir = scratch();
    await (
      await lock(dir, 'server')
    )();
    const at = join(dir, 'server.lock');
    for (const name of fs.readdirSync(at)) fs.truncateSync(join(at, name));
    onTestFinished(await lock(dir, 'server'));
    await expect(lock(dir, 'server')).rejects.toThrow('already in use');
  });
});

it('lets whoever can read its folder read it while it is open, and nobody write', async () => {
  const { folder, backend } = await opened();
  const sks = range(12).sort();
  await Promise.all(sks.map((sk) => backend.put({ ...item, sk, data: filling(sk) })));
  const stop = await serveReads(folder, backend);
  const file = join(folder, 'access.json');
  const { port, key } = JSON.parse(fs.readFileSync(file, 'utf8'));
  const send = (key, ...call) =>
    fetch(`http://127.0.0.1:${port}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}` },
      body: JSON.stringify(call),
    });
  const table = new WholeTable(readerOf(folder));
  try {
    expect(fs.statSync(file).mode & 0o777).toBe(0o600);
    for (const items of [table.keys(), table.query('p')]) {
      const found = [];
      for await (const { sk } of items) found.push(sk);
      expect(found).toEqual(sks);
    }
    expect((await table.get({ pk: 'p', sk: '3' })).data.equals(filling('3'))).toBe(true);
    expect(await table.get(item)).toBeUndefined();
    expect((await send('another', 'keysAfter')).status).toBe(403);
    // Both ways are JSON, which a command on another version of Node can read too.
    expect(await (await send(key, 'page', 'q', '', undefined)).json()).toEqual({
      result: { items: [] },
    });
    for (const call of [['put', item], []]) {
      expect(await (await send(key, ...call)).json()).toEqual({ fault: 'a bad call' });
    }
  } finally {
    await stop();
  }
  expect(readerOf(folder)).toBeUndefined();
  await expect(table.get(item)).rejects.toThrow('did not answer');
});
