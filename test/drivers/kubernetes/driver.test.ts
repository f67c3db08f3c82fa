import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstFrom, lastOf, stamped } from '../../../lib/drivers/kubernetes/log-lines.ts';
import { quantity } from '../../../lib/drivers/kubernetes/nodes.ts';

test.each([
  ['3920m', 3.92],
  ['16393204Ki', 16_786_640_896],
  ['16G', 16e9],
  ['2k', 2000],
  ['1e9', 1e9],
  [undefined, 0],
])('the quantity %s is %d', (text, value) => expect(quantity(text)).toBe(value));

test("a line's time is read in any zone, and never goes back", async () => {
  const lines = [];
  const log = ['2026-01-01T01:00:00.5+01:00 a\r\n', '2026-01-01T00:00:00.123456789Z b\n', 'c'];
  for await (const line of stamped(log)) lines.push(line);
  const micros = Date.UTC(2026, 0) * 1000 + 500_000;
  expect(lines).toEqual(['a\r\n', 'b\n', 'c'].map((text) => ({ micros, text })));
});

test('pieces of a log fit their room, and add up to it but for what they say they skip', async () => {
  const line = fc.tuple(fc.nat(2), fc.string({ unit: 'binary', maxLength: 12 }));
  const property = fc.asyncProperty(
    fc.array(line),
    fc.integer({ min: 1, max: 200 }),
    async (raw, room) => {
      let micros = 1;
      const lines = raw.map(([gap, text]) => ({ micros: (micros += gap), text: `${text}\n` }));
      const whole = Buffer.from(lines.map(({ text }) => text).join(''));
      const fits = (text) =>
        expect(Buffer.byteLength(JSON.stringify(text)) - 2).toBeLessThanOrEqual(room);
      let [at, from] = [0, 0];
      while (at < whole.length) {
        const { text, offset, skipped = 0 } = await firstFrom(lines, from, room);
        fits(text);
        expect(offset).toBeGreaterThan(from);
        const end = at + skipped + Buffer.byteLength(text);
        expect(whole.subarray(at + skipped, end).toString()).toBe(text);
        [at, from] = [end, offset];
      }
      const tail = await lastOf(lines, room);
      fits(tail.text);
      expect([whole.toString().endsWith(tail.text), tail.offset]).toEqual([true, from]);
    },
  );
  await fc.assert(property, { seed: 20_261_227, numRuns: 300 });
});
