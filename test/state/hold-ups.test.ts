import { expect, test } from 'vitest';
import { outlookOf } from '../../lib/state/views/rm-replies.ts';
import { statusOf } from '../../lib/state/views/status.ts';
import { app, SECOND } from './world.ts';

test("the RM's reasons lead the why of the roles that wait, until a report replaces them", () => {
  const w = app({ web: {}, gpu: {}, db: {} });
  w.run('db-0', 'a');
  const report = { type: 'waiting', reason: 'Queue full.', roles: { gpu: 'No GPUs.', x: 'Odd.' } };
  w.send(report);
  expect(w.role('web').why).toMatch(/^Queue full\. web-0: waiting/);
  expect(w.role('gpu').why).toMatch(/^Queue full\. No GPUs\. gpu-0: waiting/);
  expect(w.role('db').why).toBeNull();
  expect(w.story).toContain('Role gpu: No GPUs.');

  const { version } = w.state;
  w.send(report);
  expect(w.state.version).toBe(version);
  w.send({ type: 'waiting' });
  expect([w.waits('web'), w.waits('gpu')]).toEqual([['capacity'], ['capacity']]);
});

test('a taken port costs no failure and no loyalty to the host, but a second one backs off', () => {
  const w = app({ web: { restart: 'never', ports: ['http'], failures: { perHost: 0 } } });
  w.hosts('a b');
  w.run('web-0', 'a');
  expect(w.end('web-0', 'port-taken')).toEqual(['request web-0']);
  w.run('web-0', 'a');
  expect(w.end('web-0', 'port-taken')).toEqual([]);
  expect(w.advance(SECOND)).toEqual(['request web-0']);
  expect(w.role()).toMatchObject({ failed: 0, recentFailures: 0 });
  expect(w.status.blacklist).toEqual([]);
});

test('the RM is told the progress, and whether every host matters', () => {
  const w = app({ web: { instances: 4 } });
  w.run('web-0', 'a');
  expect(outlookOf(w.state)).toEqual({ progress: 25, allHosts: false, progressMs: 60_000 });
  w.apply({ web: { instances: 4, placement: { spread: true } } });
  expect(outlookOf(w.state).allHosts).toBe(true);
});

test('a checkpoint ends with its application at the RM', () => {
  const w = app({ web: {} });
  w.call([], { checkpoint: [{ key: 'token', value: 'sealed' }] });
  expect(w.state.size('checkpoint')).toBe(1);
  w.send({ type: 'rm-ended', state: 'killed' });
  expect(w.state.size('checkpoint')).toBe(0);
});

test('a caveat shows while nothing waits, is stored once, and goes when it is withdrawn', () => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  const shown = () => statusOf(w.state, 0).caveat;
  w.send({ type: 'caveat', text: ' No holder. ' });
  expect([shown(), w.role('web').why]).toEqual(['No holder.', null]);
  expect(w.story).toContain('No holder.');

  const { version } = w.state;
  w.send({ type: 'caveat', text: 'No holder.' });
  expect(w.state.version).toBe(version);
  w.send({ type: 'caveat' });
  expect(shown()).toBeUndefined();
});
