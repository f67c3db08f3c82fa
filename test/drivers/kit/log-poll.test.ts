import { expect, test } from 'vitest';
import { wantedOffset } from '../../../lib/drivers/kit/log-chunks.ts';
import { pollLogs } from '../../../lib/drivers/kit/log-poll.ts';
import { unreadable } from '../../../lib/protocol/logs.ts';
import { handClock } from './hand-clock.ts';

/** Follows a log from its end, as a tail of no bytes does. */
function follow(waitMs: number, { everyMs = Infinity, fault = '' } = {}) {
  const [clock, stop] = [handClock(), new AbortController()];
  const log = { text: 'old', fault, looks: 0, watchers: new Set<() => void>() };
  const chunkOf = (read) => {
    log.looks++;
    if (log.fault) return unreadable(read, log.fault);
    const text = log.text.slice(wantedOffset(read, 0, log.text.length));
    return { ...read, text, offset: log.text.length };
  };
  const reads = [{ container: 'c', stream: 'stdout' }];
  const answer = pollLogs(clock, { reads, waitMs }, stop.signal, {
    everyMs,
    read: (each) => each.map(chunkOf),
    watch: (changed) => (log.watchers.add(changed), () => log.watchers.delete(changed)),
  });
  return { clock, stop, log, answer };
}

test('output that comes between two looks is not lost to a tail that moves on', async () => {
  const { clock, log, answer } = follow(5000, { everyMs: 1000 });
  log.text += 'new';
  await clock.advance(1000);
  expect(await answer).toMatchObject([{ text: 'new', offset: 6 }]);
});

test('a watch ends the wait at once, and is taken off with the timers', async () => {
  const { clock, log, answer } = follow(5000);
  await clock.advance(4000);
  log.text += 'new';
  for (const changed of log.watchers) changed();
  expect(await answer).toMatchObject([{ text: 'new' }]);
  expect([log.looks, log.watchers.size, clock.timers.size]).toEqual([2, 0, 0]);
});

test('a tail that could not be read does not become a read from the start', async () => {
  const { clock, log, answer } = follow(1500, { everyMs: 1000, fault: 'The node is silent.' });
  log.fault = '';
  await clock.advance(1500);
  expect(await answer).toMatchObject([{ text: '', offset: 3 }]);
});

test.each([0, 5000])(
  'with a wait of %i ms and an abort, the one look is the answer',
  async (ms) => {
    const { clock, stop, log, answer } = follow(ms, { everyMs: 1000 });
    stop.abort();
    expect(await answer).toMatchObject([{ text: '', offset: 3 }]);
    expect([log.looks, clock.timers.size]).toEqual([1, 0]);
  },
);
