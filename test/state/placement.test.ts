import { expect, test } from 'vitest';
import { app, HOUR, MINUTE, nameless, SECOND, type World } from './world.ts';

const strict = { placement: { policy: 'strict' } };

/** Leaves each host in the role's history, the last most recently, and web-0 to web-2 unused. */
function withHistory(hosts: string[], role: object = {}) {
  const w = app({ web: { instances: 3 + hosts.length, ...role } });
  w.hosts('a b c d e');
  hosts.forEach((host, i) => w.run(`web-${3 + i}`, host));
  w.flex({ web: 0 });
  hosts.forEach((_, i) => (w.advance(SECOND), w.end(`web-${3 + i}`, 143)));
  return w;
}

function crash(w: World, instance: string, host: string) {
  w.run(instance, host);
  w.advance(2 * MINUTE);
  return w.end(instance);
}

test('back to the old host', () => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  w.flex({ web: 0 });
  w.end('web-0', 143);
  expect(w.flex({ web: 1 })).toEqual(['request web-0 on a']);
  w.run('web-0', 'a');
  expect(w.instance('web-0')).toMatchObject({ placement: 'placed', attempt: 2 });
});

test('strict with no history asks for any host', () => {
  expect(app({ web: strict }).request('web-0')).toMatchObject({ hosts: [], relax: true });
});

test('the most recently used idle host first', () => {
  const w = withHistory(['b', 'c']);
  expect(w.flex({ web: 3 })).toEqual(['request web-0 on c', 'request web-1 on b', 'request web-2']);
  w.flex({ web: 1 });
  w.run('web-0', 'c');
  expect(w.flex({ web: 3 })).toEqual(['request web-1 on b', 'request web-2']);
});

// The window slides, so time resets a host's count.
// A grant that meets no request is released, where Slider would use it.
test('a grant elsewhere leaves the placed request open', () => {
  const w = withHistory(['b', 'a']);
  w.flex({ web: 3 });
  const batch = [nameless('c', 'c'), nameless('d', 'd'), nameless('a', 'a')];
  expect(w.send(...batch)).toEqual(['release d', 'launch a', 'launch c']);
  expect(w.instances.map((i) => i.placement)).toEqual(['placed', null, 'open']);
  expect(w.flex({ web: 1 })).toEqual(['cancel web-1', 'release c']);
});

test('nameless grants go to the most recently used host first', () => {
  const w = withHistory(['a', 'b'], { placement: { policy: 'anywhere' } });
  expect(w.flex({ web: 1 })).toEqual(['request web-0']);
  const batch = [nameless('e', 'e'), nameless('a', 'a'), nameless('b', 'b')];
  expect(w.send(...batch)).toEqual(['release a', 'release e', 'launch b']);
});

test('a nameless grant must be at least as large as the request (SLIDER-1025)', () => {
  const w = app({ web: { instances: 2 } });
  expect(w.send(nameless('small', 'a', { memoryMb: 128 }))).toEqual(['release small']);
  expect(w.send(nameless('large', 'a', { memoryMb: 1024 }))).toEqual(['launch large']);
  expect(w.grant('web-1', 'a', { vcores: 0 })).toEqual(['launch web-1/1']);
});

test('escalation comes just after the delay (SLIDER-176, SLIDER-1224)', () => {
  const w = app({ web: { placement: { escalateAfter: '1s' } } });
  crash(w, 'web-0', 'a');
  expect(w.waits()).toEqual(['placed']);
  expect(w.advance(1000)).toEqual([]);
  expect(w.advance(1)).toEqual(['cancel web-0', 'request web-0 near a']);
  expect(w.send(nameless('c', 'b'))).toEqual(['launch c']);
  expect(w.instance('web-0')?.placement).toBe('escalated');
  expect(w.role().requested).toBe(0);
});

test('each role escalates once, at its own time, and strict never', () => {
  const after = (escalateAfter: string) => ({ placement: { escalateAfter } });
  const w = app({ web: after('1s'), api: after('2s'), db: strict });
  for (const name of w.names) w.run(name, 'a');
  for (const name of w.names) w.end(name);
  expect(w.advance(1001)).toEqual(['cancel web-0', 'request web-0 near a']);
  expect(w.advance(1000)).toEqual(['cancel api-0', 'request api-0 near a']);
  expect(w.advance(HOUR)).toEqual([]);
});

test('a request has a host or a label, never both (SLIDER-905, YARN-9921)', () => {
  const w = app({ web: { placement: { label: 'workers' } } });
  crash(w, 'web-0', 'a');
  expect(w.request('web-0')).toMatchObject({ hosts: ['a'], label: undefined });
  w.advance(MINUTE);
  expect(w.request('web-0')).toMatchObject({ hosts: [], label: 'workers', relax: true });
});

test('several placed requests are cancelled in one pass (SLIDER-1156)', () => {
  const w = withHistory(['a', 'b', 'c']);
  w.flex({ web: 3 });
  expect(w.flex({ web: 0 })).toEqual(['cancel web-0', 'cancel web-1', 'cancel web-2']);
});

test('a request escalates at once when its host goes down', () => {
  const w = app({ web: {} });
  crash(w, 'web-0', 'a');
  expect(w.hosts('a', { usable: false })).toEqual(['cancel web-0', 'request web-0']);
});

test('a grant for a cancelled request is used while its instance waits', () => {
  const w = app({ web: {} });
  crash(w, 'web-0', 'a');
  const late = w.allocation('web-0', 'a');
  w.advance(MINUTE);
  expect(w.send(late)).toEqual(['cancel web-0', 'launch web-0/2']);
  expect(w.grant('web-0', 'b')).toEqual(['release web-0/3']);
});

test('a grant for a cancelled request is released if its host is not allowed', () => {
  const w = app({ web: {} });
  crash(w, 'web-0', 'a');
  const late = w.allocation('web-0', 'a');
  w.hosts('a', { usable: false });
  expect(w.send(late)).toEqual(['release web-0/2']);
  expect(w.role().requested).toBe(1);
});

test.each([
  ['ports', { ports: ['http'] }],
  ['GPUs', { resources: { gpus: 1 } }],
  ['memory', { resources: { memory: 512 } }],
])('a grant from before the role needed more %s is released', (_, change) => {
  const w = app({ web: {} });
  const late = w.allocation('web-0', 'a');
  w.flex({ web: 0 });
  w.apply({ web: change });
  w.flex({ web: 1 });
  expect(w.send(late)).toEqual(['release web-0/1']);
  expect(w.grant('web-0', 'a')).toEqual(['launch web-0/2']);
});

test('strict gives back a grant on another host, and only a move frees it', () => {
  const w = app({ web: strict });
  crash(w, 'web-0', 'a');
  expect(w.grant('web-0', 'b')).toEqual(['release web-0/2', 'request web-0 on a']);
  expect(w.hosts('a', { usable: false })).toEqual([]);
  expect(w.role().why).toMatch(/on a, which is unusable.*restart --move/);
  expect(w.restart({ instance: 'web-0', move: true })).toEqual([
    'cancel web-0',
    'request web-0 on b',
  ]);
  expect(crash(w, 'web-0', 'b')).toEqual(['request web-0 on b']);
});

test('history outlives runs and changes of roles, whatever the priority (SLIDER-600)', () => {
  const w = app({ web: { priority: 900 }, db: {} }).runAll();
  w.stop();
  for (const name of w.names) w.end(name, 143);
  w.apply({ web: { priority: 900 }, api: {} });
  expect(w.start()).toEqual(['request api-0', 'request web-0 on host-of-web-0']);
});

test('a timer that comes too early stays set, until no timer is left', () => {
  const w = app({ web: { instances: 2 } }).runAll();
  const timer = () => w.state.get('markers', 'timer');
  w.end('web-0');
  const first = timer();
  w.advance(1_000);
  w.end('web-1');
  w.run('web-0', 'host-of-web-0');
  expect([first?.dueAt, timer()]).toEqual([w.now + 29_001, first]);
  w.run('web-1', 'host-of-web-1');
  expect(timer()).toBeUndefined();
});

test("a wait of several placed instances does not give one's host as everyone's", () => {
  const w = app({ web: { instances: 2 } }).runAll();
  w.end('web-0');
  expect(w.role().why).toContain('web-0: waiting for a container on host-of-web-0.');
  w.end('web-1');
  expect(w.role().why).toContain('each waiting for a container on its chosen host, the first on');
});
