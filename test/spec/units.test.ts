import { expect, test } from 'vitest';
import { nearest } from '../../lib/spec/nearest.ts';
import { formatDuration, parseDuration, parseMemory } from '../../lib/spec/schema/units.ts';

test.each([
  ['0', 0],
  ['10 s', 10_000],
  ['1h30m', 5_400_000],
  ['1.1s', 1100],
  ['2 Days', 172_800_000],
  ['250ms', 250],
  ['30', undefined],
  ['', undefined],
  ['-1s', undefined],
  ['1m30', undefined],
  ['1m30m', undefined],
  ['0.5ms', undefined],
])('the duration %j is %s', (text, ms) => expect(parseDuration(text)).toBe(ms));

test('durations are written exactly', () => {
  expect([0, 30_000, 5_400_001].map(formatDuration)).toEqual(['0s', '30s', '1h30m1ms']);
});

test.each([
  ['256', 256],
  ['64 mb', 64],
  ['1.5G', 1536],
  ['2GiB', 2048],
  ['0.1g', 103],
  ['2048Ki', 2],
  ['1.5', undefined],
  ['1.000', undefined],
  ['1,024', undefined],
  ['512b', undefined],
  ['9007199254740991G', undefined],
])('the memory %j is %s MiB', (text, mib) => expect(parseMemory(text)).toBe(mib));

test.each([
  ['instnaces', 'instances'],
  ['wbe', 'web'],
  ['START_TIMEOUT', 'startTimeout'],
  ['cache', undefined],
  ['x', undefined],
])('the nearest word to %s is %s', (word, meant) => {
  expect(nearest(word, ['web', 'db', 'instances', 'startTimeout'])).toBe(meant);
});
