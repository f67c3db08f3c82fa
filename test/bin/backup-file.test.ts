import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { checkBackup, writeBackup } from '../../bin/backup-file.ts';
import { FORMAT } from '../../lib/store/upgrades.ts';
import { box } from './workers.ts';

const ITEMS = [
  { pk: 'a', sk: 'é\n\u2028', at: 1.5, data: Buffer.of(0, 10, 255), format: FORMAT },
  { pk: 'b', sk: '1', text: '', format: 1 },
];

async function* each(items, end?: () => void) {
  yield* items;
  end?.();
}

async function written(items = ITEMS) {
  const path = join(box.dir, 'backup');
  await writeBackup(path, each(items));
  return { path, bytes: readFileSync(path) };
}

const check = (content) => checkBackup(box.file('other', content), () => {});

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

describe('a backup file', () => {
  it('gives back its items, each in its own format, up to the largest', async () => {
    const items = [...ITEMS, { pk: 'a', sk: '2', text: '\0'.repeat(400 * 1024), format: FORMAT }];
    const backup = await checkBackup((await written(items)).path, () => {});
    expect([...backup.partitions]).toEqual(['a', 'b']);
    expect(await all(backup.items())).toEqual(items);
  });

  it('is refused if it is cut at any byte, or any byte is changed', async () => {
    const { bytes } = await written();
    for (let at = 0; at < bytes.length; at++) {
      await expect(check(bytes.subarray(0, at))).rejects.toThrow(/cut short|not a Herdwick/);
      const changed = bytes.map((byte, index) => (index === at ? byte ^ 1 : byte));
      await expect(check(changed)).rejects.toMatchObject({ exitCode: 2 });
    }
  });

  it.each([
    ['is of a later format', (text) => text.replace('"format":1', '"format":2'), 'Upgrade'],
    ['has later items', (text) => text.replace(/(?<="itemFormat":)\d+/, FORMAT + 1), 'Upgrade'],
    [
      'has one later item',
      (text) => text.replace('"format":1}', `"format":${FORMAT + 1}}`),
      'Upgrade',
    ],
    ['has lost a line', (text) => text.replace(/.*"pk":"b".*\n/, ''), 'checksum does not match'],
    ['is two in one', (text) => text + text, 'follows its checksum'],
    ['has an endless line', (text) => text.slice(0, 30) + 'x'.repeat(4e6), 'damaged, at line 1'],
    ['is a spec', () => 'name: shop\n', 'not a Herdwick backup'],
  ])('is refused if it %s', async (_, spoil, words) => {
    await expect(check(spoil(String((await written()).bytes)))).rejects.toThrow(words);
  });

  it('is refused if it is missing, a folder, or replaced between its two readings', async () => {
    await expect(checkBackup(join(box.dir, 'none'), () => {})).rejects.toThrow('no such file');
    await expect(checkBackup(box.dir, () => {})).rejects.toThrow('plain file');
    const backup = await checkBackup((await written()).path, () => {});
    await written(ITEMS.slice(1));
    await expect(all(backup.items())).rejects.toThrow('changed while');
  });

  it('replaces only a backup, and only once it is whole', async () => {
    const { path, bytes } = await written();
    const failing = each(ITEMS, () => expect.fail('an outage'));
    await expect(writeBackup(path, failing)).rejects.toThrow('an outage');
    const interrupt = new AbortController();
    const interrupted = each(ITEMS, () => interrupt.abort(new Error('Ctrl-C')));
    await expect(writeBackup(path, interrupted, interrupt.signal)).rejects.toThrow('Ctrl-C');
    expect([readdirSync(box.dir), readFileSync(path)]).toEqual([['backup'], bytes]);

    const spec = box.file('spec', 'name: shop\n');
    await expect(writeBackup(spec, each(ITEMS))).rejects.toThrow('is not a backup');
    await expect(writeBackup(join(box.dir, 'a/b'), each(ITEMS))).rejects.toThrow('Cannot write');
  });
});
