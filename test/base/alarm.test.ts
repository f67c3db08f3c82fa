import { getEventListeners } from 'node:events';
import { setImmediate as settled } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Alarm } from '../../lib/base/alarm.ts';
import { handClock } from '../drivers/kit/hand-clock.ts';

function setUp() {
  const [clock, closing] = [handClock(), new AbortController()];
  return { clock, closing, alarm: new Alarm(clock, closing.signal) };
}

test('a ring while the loop is awake ends its next sleep, and only that one', async () => {
  const { clock, alarm } = setUp();
  alarm.ring();
  await alarm.sleep();
  let woke = false;
  void alarm.sleep(100).then(() => (woke = true));
  await clock.advance(99);
  expect(woke).toBe(false);
  await clock.advance(1);
  expect(woke).toBe(true);
});

test('a sleep leaves no timer or listener behind, and sets no timer without a limit', async () => {
  const { clock, closing, alarm } = setUp();
  const timed = alarm.sleep(100);
  alarm.ring();
  await timed;
  expect(getEventListeners(closing.signal, 'abort')).toEqual([]);
  const endless = alarm.sleep();
  expect(clock.timers.size).toBe(0);
  closing.abort();
  await endless;
});

test('work runs once for the rings of one turn, and again for a ring that comes during it', async () => {
  const { clock, alarm } = setUp();
  const finishers: (() => void)[] = [];
  void alarm.serve(() => new Promise((resolve) => finishers.push(resolve)));
  alarm.ring();
  await settled();
  alarm.ring();
  expect(finishers).toHaveLength(0);
  await clock.advance(0);
  finishers[0]();
  await clock.advance(0);
  expect(finishers).toHaveLength(1);

  alarm.ring();
  await clock.advance(0);
  alarm.ring();
  await clock.advance(0);
  expect(finishers).toHaveLength(2);
  finishers[1]();
  await clock.advance(0);
  expect(finishers).toHaveLength(3);
});

test('closing tells the work under way to stop, waits for it, and starts no more', async () => {
  const { clock, closing, alarm } = setUp();
  const answers: boolean[] = [];
  const served = alarm.serve(async (proceed) => {
    answers.push(await proceed());
    alarm.ring();
    closing.abort();
    answers.push(await proceed());
  });
  alarm.ring();
  await clock.advance(0);
  await served;
  expect(answers).toEqual([true, false]);
  expect(clock.timers.size).toBe(0);
});
