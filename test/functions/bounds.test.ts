import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { checkJsonBounds } from '../../functions/http/json-bounds.ts';
import { schemaOf } from '../../functions/http/openapi.ts';
import { ROUTES } from '../../functions/routes/all.ts';
import { listOf, mapOf, MAX_ENTRIES } from '../../lib/protocol/bounded.ts';
import { MAX_WEBHOOK_BYTES, RmEvent } from '../../lib/protocol/rm.ts';

/** The paths in a JSON Schema of lists and maps that check their entries, and have no largest size. */
function unbounded(schema, path = '') {
  if (typeof schema !== 'object' || schema === null) return [];
  const entries = schema.type === 'array' ? schema.items : schema.additionalProperties;
  const open = entries && Object.keys(entries).length > 0;
  const own = open && !(schema.maxItems ?? schema.maxProperties) ? [path] : [];
  const inner = Object.entries(schema).flatMap(([key, each]) => unbounded(each, `${path}/${key}`));
  return [...own, ...inner];
}

test('every list and map in a request has a largest size', () => {
  const bodies = [RmEvent, ...ROUTES.flatMap(({ body }) => body ?? [])];
  expect(bodies.flatMap((body) => unbounded(schemaOf(body)))).toEqual([]);
  expect(unbounded(schemaOf(z.array(z.record(z.string(), z.int()))))).toEqual(['', '/items']);
});

test('no entry is looked at if there are too many, and none after a bad one', () => {
  let looks = 0;
  const item = z.custom((value) => ++looks && value === 'good');
  const map = (values) => Object.fromEntries(values.map((value, n) => [`k${n}`, value]));
  const [many, bad] = [Array(101).fill('good'), ['good', ...Array(99).fill('bad')]];
  expect(z.array(item).max(100).safeParse(many).success).toBe(false);
  expect(listOf(item, 100).safeParse(many).success).toBe(false);
  expect(mapOf(z.string(), item, 100, 'things').safeParse(map(many)).error.issues).toMatchObject([
    { message: 'must name at most 100 things' },
  ]);
  expect(looks).toBe(0);
  expect(listOf(item, 100).safeParse(bad).error.issues).toMatchObject([{ path: [1] }]);
  expect(mapOf(z.string(), item, 100, 'things').safeParse(map(bad)).error.issues).toMatchObject([
    { path: ['k1'] },
  ]);
  expect(looks).toBeLessThan(10);
});

test('entries are counted for each list by itself, and never inside a string', () => {
  const check = (before, zeros) =>
    checkJsonBounds(Buffer.from(`[${JSON.stringify(before)}${',0'.repeat(zeros)}]`));
  const awkward = fc.string({ unit: fc.constantFrom(...'",[]{}\\é') });
  fc.assert(
    fc.property(fc.array(fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 }))), (before) => {
      check(before, MAX_ENTRIES - 1);
      expect(() => check(before, MAX_ENTRIES)).toThrow('entries');
    }),
    { seed: 1, numRuns: 30 },
  );
});

test.each([0, 1, 32])('an inventory that fills a webhook passes, with %i ports each', (count) => {
  const ports = Object.fromEntries(
    Array.from({ length: count }, (_, n) => [n.toString(36), 20000]),
  );
  const entry = JSON.stringify({ container: 'c12345', host: 'h', memoryMb: 1, vcores: 1, ports });
  const entries = Math.min(200_000, Math.floor(MAX_WEBHOOK_BYTES / (entry.length + 1)));
  expect(() => checkJsonBounds(Buffer.from(`[${Array(entries).fill(entry)}]`))).not.toThrow();
});
