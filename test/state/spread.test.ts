// Slider asks for one spread instance at a time and keeps the rest "pending". Herdwick asks for all
// at once over disjoint hosts, so these tests check the same outcomes by that route.
import { expect, test } from 'vitest';
import { app, MINUTE } from './world.ts';

function spread(instances: number, hosts: string, placement: object = {}) {
  const w = app({ web: { instances, placement: { spread: true, ...placement } } });
  return Object.assign(w, { first: w.hosts(hosts) });
}

test('nothing is asked until the RM reports hosts', () => {
  const w = app({ web: { placement: { spread: true } } });
  expect([w.first, w.waits()]).toEqual([[], ['hosts']]);
});

test('all at once, and a set that stays unmet is widened', () => {
  const w = spread(2, 'a b c');
  expect(w.first).toEqual(['request web-0 on a,c', 'request web-1 on b']);
  w.run('web-0', 'a');
  expect(w.advance(MINUTE)).toEqual(['cancel web-1', 'request web-1 on b,c']);
  expect(w.advance(10 * MINUTE)).toEqual([]);
});

test('growth takes a host from a wide set', () => {
  const w = spread(2, 'a b c');
  expect(w.flex({ web: 3 })).toEqual(['cancel web-0', 'request web-0 on a', 'request web-2 on c']);
});

test('shrinking cancels exactly what was asked', () => {
  const w = spread(5, 'a b c');
  w.run('web-0', 'a');
  w.run('web-1', 'b');
  expect(w.flex({ web: 3 })).toEqual([]);
  expect(w.flex({ web: 2 })).toEqual(['cancel web-2']);
  expect(w.requests.size).toBe(0);
});

test('more instances than hosts', () => {
  const w = spread(4, 'a b c').runAll();
  expect(w.advance(10 * MINUTE)).toEqual([]);
  expect(w.role().why).toContain('no host is free (3 usable)');
  expect(w.hosts('d')).toEqual(['request web-3 on d']);
});

test('a new host joins an open request', () => {
  const w = spread(1, 'a');
  expect(w.hosts('b')).toEqual(['cancel web-0', 'request web-0 on a,b']);
  expect(w.hosts('a', { usable: false })).toEqual(['cancel web-0', 'request web-0 on b']);
});

test('only hosts with the label count', () => {
  const w = spread(3, 'a b c', { label: 'gpu' });
  w.hosts('a b', { label: 'gpu' });
  expect(w.runAll().role().running).toBe(2);
  expect(w.hosts('c', { label: 'gpu' })).toEqual(['request web-2 on c']);
});

test('the only host is freed', () => {
  const w = spread(3, 'a').runAll();
  expect(w.end('web-0', 2)).toEqual(['request web-0 on a']);
  expect(w.role()).toMatchObject({ failed: 1, running: 0, requested: 1, waiting: 2 });
});

// A host is free once its container has ended, not once the release is sent.
test('which hosts are free (YARN-10034)', () => {
  const role = { placement: { spread: true } };
  const w = spread(3, 'a b');
  w.grant('web-0', 'a');
  w.grant('web-1', 'b');
  expect(w.flex({}, ['web-0'])).toEqual(['release web-0/1']);
  expect(w.end('web-0', 143)).toEqual(['request web-2 on a']);
  expect(w.hosts('a', { usable: false })).toEqual(['cancel web-2']);
  expect(w.apply({ web: { ...role, instances: 3 }, db: role })).toEqual(['request db-0 on b']);
});

test('over capacity it runs, but is not settled', () => {
  const w = spread(3, 'a b c').runAll();
  for (const web of [5, 4]) {
    expect(w.flex({ web })).toEqual([]);
    expect(w.status).toMatchObject({ state: 'running', degraded: true, settled: false });
  }
  w.flex({ web: 3 });
  expect(w.status).toMatchObject({ degraded: false, settled: true });
});

test('a grant on an occupied host is given back', () => {
  const w = spread(2, 'a b');
  w.run('web-0', 'a');
  expect(w.grant('web-1', 'a')).toEqual(['release web-1/1', 'request web-1 on b']);
  expect(w.story).toContain('a has one of it already');
});

test('a replacement asks for its last host first, then for any that is free', () => {
  const w = spread(1, 'a b').runAll();
  expect(w.end('web-0')).toEqual(['request web-0 on a']);
  expect(w.advance(MINUTE)).toEqual(['cancel web-0', 'request web-0 on a,b']);
});

test('an instance whose only host goes down shares a wide set at once', () => {
  const w = spread(2, 'a b c');
  const commands = w.hosts('b', { usable: false });
  expect(commands.slice(2)).toEqual(['request web-0 on a', 'request web-1 on c']);
});

test("a strict instance's host is kept for it", () => {
  const w = spread(2, 'a', { policy: 'strict' }).runAll();
  w.end('web-0');
  expect(w.runAll().end('web-0')).toEqual([]);
  expect(w.advance(MINUTE)).toEqual(['request web-0 on a']);
});

test('a set names at most 500 hosts, and moves on while it stays unmet', () => {
  const w = app({ web: { placement: { spread: true } } }, {}, { large: true });
  w.hosts(Array.from({ length: 700 }, (_, i) => `h${i}`).join(' '));
  w.advance(MINUTE);
  expect(w.request('web-0').hosts).toHaveLength(500);
  expect(new Set(w.sent('request').flatMap((request) => request.hosts)).size).toBe(700);
});
