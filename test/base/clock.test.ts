import { getEventListeners } from 'node:events';
import { expect, test } from 'vitest';
import { systemClock, within } from '../../lib/base/clock.ts';

const fail = () => {
  throw new Error('No.');
};

test.each([
  ['resolves', async () => 'Yes.', 'Yes.'],
  ['rejects', async () => fail(), 'No.'],
  ['throws at once', fail, 'No.'],
])('a deadline leaves no timer or listener after work that %s', async (_, work, outcome) => {
  let timers = 0;
  const clock = { ...systemClock, after: () => (timers++, () => timers--) };
  const { signal } = new AbortController();
  expect(await within(clock, 1000, work, signal).catch(({ message }) => message)).toBe(outcome);
  expect([timers, getEventListeners(signal, 'abort')]).toEqual([0, []]);
});
