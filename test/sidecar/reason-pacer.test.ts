import { expect, test } from 'vitest';
import { ReasonPacer } from '../../lib/sidecar/run/reason-pacer.ts';
import { Stage } from './stage.ts';

function pacing(...containers: string[]) {
  const { clock } = new Stage();
  const passed = [];
  const pacer = new ReasonPacer(clock, (event) => passed.push({ ...event, at: clock.now() }));
  for (const container of containers) {
    pacer.report({ type: 'allocated', container, host: 'h', memoryMb: 1, vcores: 1 });
  }
  passed.length = 0;
  const probe = (container: string, reason?: string) =>
    pacer.report({ type: 'ready', container, ready: !reason, reason });
  return { clock, pacer, passed, probe, said: () => passed.map((e) => e.reason ?? e.type) };
}

test('a probe that passes within a second has its first failure dropped', () => {
  const { clock, probe, said } = pacing('a', 'b');
  probe('a', 'refused');
  probe('b', 'HTTP 503');
  clock.advance(999);
  probe('a');
  clock.advance(1000);
  expect(said()).toEqual(['ready', 'HTTP 503']);
});

test('a verdict that cannot be read is told of at once, and the next is told of again', () => {
  const { clock, pacer, probe, said } = pacing('a');
  probe('a', 'HTTP 503');
  clock.advance(1000);
  pacer.report({ type: 'ready', container: 'a', ready: false, reason: 'silent', unseen: true });
  probe('a', 'HTTP 503');
  expect(said()).toEqual(['HTTP 503', 'silent']);
  clock.advance(3000);
  expect(said()).toEqual(['HTTP 503', 'silent', 'HTTP 503']);
});

test('a container that may count as ready is reported unready at once', () => {
  const { probe, said } = pacing('a');
  probe('a');
  probe('a', 'HTTP 500');
  probe('adopted', 'HTTP 503');
  expect(said()).toEqual(['ready', 'HTTP 500', 'HTTP 503']);
});

test('reasons that never stop changing cost a call a minute in all, and the last one arrives', () => {
  const { clock, probe, passed } = pacing('a', 'b', 'c');
  for (let second = 0; second < 3600; second++) {
    probe(['a', 'b', 'c'][second % 3], `try ${second}`);
    clock.advance(1000);
  }
  clock.advance(65_000);
  expect(new Set(passed.map(({ at }) => at)).size).toBeLessThan(75);
  const last = passed.slice(-3).map(({ reason }) => reason);
  expect(last.sort()).toEqual(['try 3597', 'try 3598', 'try 3599']);
  expect(clock.timers.size).toBe(0);
});

test('nothing follows an ending, and no timer outlives the run', () => {
  const { clock, pacer, probe, said } = pacing('a', 'b');
  probe('a', 'refused');
  pacer.report({ type: 'completed', container: 'a' });
  clock.advance(2000);
  probe('b', 'refused');
  pacer.close();
  expect([said(), clock.timers.size]).toEqual([['completed'], 0]);
});
