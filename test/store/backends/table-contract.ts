// A back end's duties, as lib/store/table.ts lists them.
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { absent, absentOr, allOf, anyOf, NO_ITEM, where } from '../../../lib/store/conditions.ts';
import { ITEM_DATA_BYTES } from '../../../lib/store/limits.ts';
import { Barred, BARRIER } from '../../../lib/store/table.ts';
import { FORMAT } from '../../../lib/store/upgrades.ts';
import { range } from '../steps.ts';
import type { World } from '../world.ts';

const key = { pk: 'p', sk: 's' };

/** Each with whether it holds of the item `{ n: 10, id: 'x' }`, and of no item. */
const CONDITIONS = [
  [NO_ITEM, false, true],
  [absent('other'), true, true],
  [where('id', '=', 'x'), true, false],
  [where('id', '=', 'y'), false, false],
  [where('n', '=', '10'), false, false],
  [where('n', '<', 10), false, false],
  [where('n', '<=', 10), true, false],
  [where('n', '>', 9), true, false],
  [where('n', '>=', 11), false, false],
  [absentOr('n', '<', 5), false, true],
  [allOf(anyOf(where('n', '=', 10), absent('n')), where('id', '=', 'y')), false, false],
  [anyOf(allOf(anyOf(where('n', '=', 10))), absent('n')), true, true],
];

async function sortKeys(table, pk, options?) {
  const found = [];
  for await (const { sk } of table.query(pk, options)) found.push(sk);
  return found;
}

export function tableContract(newWorld: () => World) {
  test('an item comes back as it was put', async () => {
    const { table } = newWorld().store();
    const data = new Uint8Array(randomBytes(ITEM_DATA_BYTES));
    const item = { ...key, text: 'é漢🐑"\0', empty: '', zero: 0, part: -0.5, big: 2 ** 53 - 1 };
    await table.put({ ...item, data, missing: undefined });
    const { data: read, ...rest } = await table.get(key);
    expect(rest).toStrictEqual({ ...item, format: FORMAT });
    expect(Buffer.compare(read, data)).toBe(0);
    expect(await table.get({ pk: 'p', sk: 't' })).toBeUndefined();
  });

  test.each(['put', 'update', 'delete'])('%s goes by its condition', async (method) => {
    const { table } = newWorld().store();
    const write = {
      put: async (at, when) => (await table.put({ ...at, n: 11 }, when)).written,
      update: async (at, when) => !!(await table.update(at, { set: { n: 11 } }, when)),
      delete: async (at, when) => (await table.delete(at, when)).written,
    }[method];
    for (const [index, [when, ...expected]] of CONDITIONS.entries()) {
      for (const [which, before] of [10, undefined].entries()) {
        const at = { pk: 'p', sk: `${index} ${before}` };
        if (before) await table.put({ ...at, n: before, id: 'x' });
        const after = method === 'delete' ? undefined : 11;
        const outcome = [await write(at, when), (await table.get(at))?.n];
        expect(outcome, at.sk).toEqual([expected[which], expected[which] ? after : before]);
      }
    }
  });

  test('of racing writes, one wins a condition and every addition counts', async () => {
    const { table } = newWorld().store();
    const puts = await Promise.all(range(8).map((id) => table.put({ ...key, id }, NO_ITEM)));
    const winners = range(8).filter((id) => puts[id].written);
    const sums = await Promise.all(range(8).map(() => table.update(key, { add: { n: 1 } })));
    expect(sums.map(({ n }) => n).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect([(await table.get(key)).id]).toEqual(winners);
  });

  test('a query gives its own partition alone, in order, from any place and in any pages', async () => {
    const { table } = newWorld().store();
    const sks = ['A', 'a', 'a#1', 'a-b#1', 'b', '~log#', 'é'];
    for (const sk of sks.toReversed()) await table.put({ pk: 'p', sk });
    for (const pk of ['o', 'p#', 'pa', 'p\0', 'p\x01']) await table.put({ pk, sk: 'other' });
    for (const pageSize of [undefined, 1, 2, 7]) {
      expect(await sortKeys(table, 'p', { pageSize })).toEqual(sks);
    }
    expect(await sortKeys(table, 'p', { after: 'a' })).toEqual(sks.slice(2));
    expect(await sortKeys(table, 'p', { after: 'a$' })).toEqual(sks.slice(3));
    expect(await sortKeys(table, 'none')).toEqual([]);
  });

  test('many items go at once, whether or not they are there', async () => {
    const { table } = newWorld().store();
    const keys = range(30).map((sk) => ({ pk: 'p', sk }));
    await Promise.all(keys.slice(0, 28).map((each) => table.put(each)));
    await table.deleteMany(keys.slice(1));
    expect(await sortKeys(table, 'p')).toEqual(['0']);
  });

  test("no query gets past a restore's barrier", async () => {
    const { table } = newWorld().store();
    await table.put({ pk: 'p', sk: BARRIER });
    await expect(sortKeys(table, 'p', { after: '~log#~' })).rejects.toThrow(Barred);
  });
}
