import { expect, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { Gathering } from '../../../lib/drivers/kubernetes/gathering.ts';
import { Turns } from '../../../lib/drivers/kubernetes/turns.ts';

const started = (container) => ({ type: 'started', container });

function gather() {
  const [passed, timers] = [[], new Set()];
  const after = (_, call) => (timers.add(call), () => timers.delete(call));
  const gathering = new Gathering({ ...systemClock, after }, (event) => passed.push(event));
  return { gathering, passed, timers };
}

test('news is held only while more is expected, and for one wait at most', () => {
  const { gathering, passed, timers } = gather();
  gathering.report(started('a'));
  for (const container of ['b', 'c']) {
    gathering.expectMore();
    gathering.report(started(container));
  }
  expect(passed).toEqual([started('a')]);
  const [ring, ...others] = timers;
  expect(others).toEqual([]);
  ring();
  gathering.report(started('d'));
  expect(passed).toEqual(['a', 'b', 'c', 'd'].map(started));
});

test.each([
  ['pods go on being made', 6, (gathering) => gathering.expectMore()],
  ['no more are made', 1, () => {}],
  ['one has started', 1, (gathering) => (gathering.expectMore(), gathering.report(started('b')))],
])('when %s, a grant with no address is held for %i waits', (_, waits, meanwhile) => {
  const { gathering, passed, timers } = gather();
  const grant = { type: 'allocated', container: 'a', addressPending: true };
  gathering.expectMore();
  gathering.report(grant);
  for (let n = 0; n < waits; n++) {
    expect(passed).toEqual([]);
    meanwhile(gathering);
    [...timers].at(-1)();
  }
  expect(passed[0]).toBe(grant);
});

test.each([
  { type: 'completed', container: 'a' },
  { type: 'ready', container: 'a', ready: false },
  { type: 'inventory', asOf: 'cursor', containers: [] },
])('$type goes at once, behind what was held', (event) => {
  const { gathering, passed, timers } = gather();
  gathering.expectMore();
  gathering.report(started('a'));
  gathering.report(event);
  expect([passed, timers.size]).toEqual([[started('a'), event], 0]);
});

test.each([
  ['pods wait their turn', 20, async () => {}, true],
  ['all are made at once', 16, async () => {}, false],
  ['all are refused', 20, () => Promise.reject(new Error('quota')), false],
])('whether more is expected when %s', async (_, pods, create, expected) => {
  let busy = false;
  // Closed, so that a refusal is followed by no wait.
  const turns = new Turns(systemClock, AbortSignal.abort(), () => (busy = true));
  await Promise.all(Array.from({ length: pods }, () => turns.take('web', create)));
  expect(busy).toBe(expected);
});
