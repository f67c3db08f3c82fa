import { describe, expect, test } from 'vitest';
import { fuzz } from './harness.ts';
import { inputsOf } from './target.ts';
import { duration } from './targets/words.ts';

const module = new URL('faulty.ts', import.meta.url).href;
const run = (only, options = {}) => fuzz({ module, only, seed: 7, rounds: 1, ...options });
const faultsOf = async (only, caps) =>
  (await run(only, { caps })).failures.map(({ fault }) => fault);

describe('the harness catches', () => {
  test('a pattern that backtracks', async () => {
    expect(await faultsOf('spinning', { cpuMs: 200 })).toContain('a hang: over 200 ms of CPU');
  });

  test('a promise that never settles', async () => {
    expect(await faultsOf('waiting', { waitMs: 200 })).toContain('a hang: no end in 200 ms');
  });

  test('a memory blow-up, in the heap and outside it', async () => {
    expect(await faultsOf('greedy', { heapMb: 48, residentMb: 320, cpuMs: 60_000 })).toEqual([
      'a memory blow-up: over 48 MiB of heap',
      'a memory blow-up: over 320 MiB resident',
    ]);
  });

  test('unclear errors, and goes on after each', async () => {
    const { failures, tallies } = await run('unclear');
    expect(failures.map(({ fault }) => fault)).toEqual([
      expect.stringMatching(/^an unclear error: TypeError/),
      expect.stringMatching(/^an unclear error: RangeError: Maximum call stack/),
      expect.stringMatching(/^an unclear error: Error: Refused: Cannot read/),
    ]);
    expect(tallies.unclear).toMatchObject({ results: 2, refusals: 1, failures: 3 });
    expect(failures[1].replay).toBe('npm run fuzz -- --seed 7 --target unclear --input 3');
  });

  test('a wrong result, and a polluted prototype', async () => {
    expect(await faultsOf('wrong')).toEqual([
      'a wrong result: it is not what was written',
      'a polluted prototype',
    ]);
  });
});

test('an input depends on its seed and its number, and not on those before it', () => {
  const numbers = Array.from({ length: 50 }, (_, at) => 100 + at);
  const inputs = (seed, order) => order.map(inputsOf('duration', duration, seed).at);
  expect(inputs(1, numbers.toReversed()).toReversed()).toEqual(inputs(1, numbers));
  expect(inputs(2, numbers)).not.toEqual(inputs(1, numbers));
});
