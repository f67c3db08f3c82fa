import { expect, test } from 'vitest';
import type { Cause } from '../../lib/protocol/rm.ts';
import { app, HOUR, MINUTE, SECOND, type World } from './world.ts';

function crash(w: World, times: number, how: number | Cause = 1, host = 'a') {
  let commands: string[] = [];
  for (let i = 0; i < times; i++) {
    w.run('web-0', host);
    w.advance(2 * MINUTE);
    commands = w.end('web-0', how);
  }
  return commands;
}

// The instance itself returns even after a short life, as its data is there.
test("only a long life puts a host in the role's history", () => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  expect(w.end('web-0')).toEqual(['request web-0 on a']);
  expect(w.role()).toMatchObject({ failed: 1, startFailed: 1 });
  expect(w.state.size('hostUses')).toBe(0);
  crash(w, 1);
  expect(w.role()).toMatchObject({ failed: 2, startFailed: 1 });
  expect(w.state.size('hostUses')).toBe(1);
});

test('exceeding the limit fails the app, and says why (SLIDER-1194)', () => {
  const w = app({ web: { failures: { limit: 10 } } });
  crash(w, 10);
  expect(w.status.state).toBe('running');
  expect(crash(w, 1)).toEqual(['finish failed']);
  expect(w.status.diagnostics).toMatch(/web failed 11 times in 6h.*web-0 exited with code 1 on a/);
});

test.each<[string, object, number | Cause]>([
  ['the limit is 0 (SLIDER-1184)', { limit: 0 }, 1],
  ['the window has always passed', { limit: 1, window: '1m' }, 1],
  ['each host is lost (SLIDER-1233)', { limit: 1 }, 'host-lost'],
])('it survives 100 endings if %s', (_, failures, how) => {
  const w = app({ web: { failures } }, {}, { large: true });
  crash(w, 100, how);
  expect(w.status.state).toBe('running');
});

test.each<[number | Cause, number, number, number]>([
  [1, 1, 1, 1],
  ['start-failed', 1, 1, 1],
  ['out-of-memory', 1, 1, 0],
  ['disk-failed', 1, 0, 1],
  ['preempted', 0, 0, 0],
  ['host-lost', 0, 0, 0],
  [0, 0, 0, 0],
])('what an early %s counts against (SLIDER-856)', (how, failed, role, host) => {
  const w = app({ web: { failures: { perHost: 0 } } });
  w.hosts('a b');
  w.run('web-0', 'a');
  w.end('web-0', how);
  expect(w.role()).toMatchObject({ failed, recentFailures: role });
  expect(w.state.size('strikes')).toBe(host);
  w.advance(6 * HOUR);
  expect(w.role()).toMatchObject({ failed, recentFailures: 0 });
  expect(w.status.blacklist).toEqual([]);
});

test('the window is six whole hours, slides, and survives changes', () => {
  const w = app({ web: {} });
  crash(w, 2);
  w.flex({ web: 2 });
  w.apply({ web: { env: { A: 'b' } } });
  w.advance(6 * HOUR - 2 * MINUTE - 1);
  expect(w.role().recentFailures).toBe(2);
  w.advance(1);
  expect(w.role().recentFailures).toBe(1);
});

test('a failed start frees the instance at once, and counts once (YARN-8545)', () => {
  const w = app({ web: {} });
  w.grant('web-0', 'a');
  const commands = w.report('web-0', 'start-failed', { message: 'no such program' });
  expect(commands).toEqual(['release web-0/1', 'request web-0']);
  expect(w.end('web-0', 127)).toEqual([]);
  expect(w.role()).toMatchObject({ failed: 1, startFailed: 1, recentFailures: 1, completed: 0 });
  expect(w.role().lastFailure).toContain('no such program');
});

test('starts and completions are counted, each once', () => {
  const w = app({ web: { instances: 2 } }).runAll();
  w.flex({ web: 1 });
  for (const name of ['web-1', 'web-1', 'web-0', 'web-0']) w.end(name, name === 'web-0' ? 0 : 143);
  expect(w.role()).toMatchObject({ started: 2, completed: 2, failed: 0 });
  expect(w.status.unknownCompleted).toBe(0);
});

test.each([0, 1])('short lives in a row back off, with exit code %i', (code) => {
  const w = app({ web: { failures: { perHost: 'unlimited' } } }, {}, { large: true });
  expect(w.runAll().end('web-0', code)).toHaveLength(1);
  for (const seconds of [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]) {
    expect(w.runAll().end('web-0', code)).toEqual([]);
    expect(w.role().waits).toMatchObject([{ kind: 'backoff', until: w.now + seconds * SECOND }]);
    expect(w.advance(seconds * SECOND)).toHaveLength(1);
  }
  expect(crash(w, 1, code)).toEqual(['request web-0 on a']);
});

test.each<Cause>(['preempted', 'host-lost'])('%s never backs off or fails a job', (cause) => {
  const w = app({ web: { restart: 'never' } });
  for (let i = 0; i < 3; i++) expect(w.runAll().end('web-0', cause)).toHaveLength(1);
  expect(w.status.state).toBe('running');
});

test.each([
  ['always', 0, 'running'],
  ['always', 1, 'running'],
  ['on-failure', 0, 'succeeded'],
  ['on-failure', 1, 'running'],
  ['never', 0, 'succeeded'],
  ['never', 1, 'failed'],
])('under restart: %s, exit %i leaves the app %s', (restart, code, state) => {
  const w = app({ web: { restart } });
  w.run('web-0', 'a');
  const expected = state === 'running' ? 'request web-0 on a' : `finish ${state}`;
  expect([w.end('web-0', code), w.status.state]).toEqual([[expected], state]);
});

test('the app succeeds with its last finite role, and stops the rest', () => {
  const w = app({ web: {}, a: { restart: 'never' }, b: { restart: 'on-failure' } }).runAll();
  expect(w.end('a-0', 0)).toEqual([]);
  expect(w.end('b-0', 0)).toEqual(['release web-0/1']);
  expect(w.status.state).toBe('stopping');
  expect(w.end('web-0', 143)).toEqual(['finish succeeded']);
  expect(w.status.progress).toBe(100);
});

// Under `never` the first failure ends the run, as the test after this one shows.
test('a job is done when every instance has exited 0', () => {
  const w = app({ web: { instances: 3, restart: 'on-failure' } }).runAll();
  [0, 0, 1].forEach((code, i) => w.end(`web-${i}`, code));
  expect(w.role()).toMatchObject({ succeeded: 2, failed: 1, requested: 1 });
  expect(w.runAll().end('web-2', 0)).toEqual(['finish succeeded']);
});

test('a worker that dies for good fails the run, is named, and leaves nothing', () => {
  const w = app({ web: { instances: 4, restart: 'never' } });
  for (const name of ['web-0', 'web-1', 'web-2']) w.run(name, 'a');
  const commands = w.end('web-1', 3, { message: 'bad shard' });
  expect(commands).toEqual(['cancel web-3', 'release web-0/1', 'release web-2/1']);
  w.end('web-0', 143);
  expect(w.end('web-2', 143)).toEqual(['finish failed']);
  expect(w.status.diagnostics).toMatch(/web-1 exited with code 3[^]*bad shard/);
  expect(w.role()).toMatchObject({ failed: 1, running: 0, releasing: 0 });
});

test('an instance that has succeeded runs again once its role becomes a service', () => {
  const w = app({ web: { instances: 2, restart: 'never' } }).runAll();
  w.end('web-0', 0);
  expect(w.apply({ web: { instances: 2 } })).toEqual(['request web-0 on host-of-web-0']);
});

test('a container on an unusable host is replaced after five minutes', () => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  w.hosts('a', { usable: false });
  w.advance(4 * MINUTE);
  w.hosts('a');
  w.hosts('a', { usable: false });
  expect(w.advance(5 * MINUTE - 1)).toEqual([]);
  expect(w.waits()).toEqual(['host-unusable']);
  expect(w.advance(1)).toEqual(['release web-0/1', 'request web-0']);
  w.report('web-0', 'progress', { units: 1, busyMs: 1 });
  expect(w.rejected[0]?.reason).toContain('not the current attempt');
  expect(w.end('web-0', 1)).toEqual([]);
  expect(w.role()).toMatchObject({ lost: 1, failed: 0 });
});

test('history announces no backoff for the failure that ends the app', () => {
  const w = app({ web: { failures: { limit: 1 } } });
  w.run('web-0', 'a');
  w.end('web-0');
  w.run('web-0', 'a');
  expect(w.end('web-0')).toEqual(['finish failed']);
  expect(w.story).not.toContain('Backing off');
});
