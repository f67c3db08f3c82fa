import fc from 'fast-check';
import { test, vi } from 'vitest';
import { playRandomHistories } from './histories.ts';

const budget = vi.hoisted(() => ({ bytes: 0 }));

// A tiny budget makes a small app take every path that a huge one takes when a commit fills up.
vi.mock(import('../../lib/state/model/limits.ts'), async (original) => ({
  ...(await original()),
  get COMMIT_BUDGET_BYTES() {
    return budget.bytes;
  },
}));

test.each([
  ['any placement', fc.boolean(), Infinity],
  ['spread roles', fc.constant(true), Infinity],
  ['tiny commits', fc.boolean(), 600],
  ['a gang', fc.constant(false), Infinity, true],
  ['a gang and tiny commits', fc.constant(false), 600, true],
])(
  'with %s, nothing doubles or leaks, and calm brings the desired size',
  (_, spread, bytes, ganged) => {
    budget.bytes = bytes;
    playRandomHistories(spread, ganged);
  },
);
