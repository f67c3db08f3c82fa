import { expect, test } from 'vitest';
import { simulate } from './command.ts';

test('the simulator catches every planted bug', async () => {
  const { code, out } = await simulate('--bugs');
  expect(code, out).toBe(0);
}, 1_800_000);
