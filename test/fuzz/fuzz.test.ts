import { expect, test } from 'vitest';
import { fuzz } from './harness.ts';

/** Only catches a hang: the caps count the CPU's time, which a busy machine hands out slowly. */
const TIMEOUT_MS = 300_000;

test(
  'every parser ends in a result or a clear error',
  { timeout: TIMEOUT_MS },
  async ({ signal }) => {
    const { failures, tallies } = await fuzz({ seed: 1, rounds: 1, signal });
    expect(failures).toEqual([]);
    expect(Object.keys(tallies)).toEqual(expect.arrayContaining(['hadoop-rpc', 'cli-words']));
  },
);
