import { expect, test } from 'vitest';
import { containers } from '../../lib/state/model/indexes.ts';
import { app, MINUTE, nameless, type World } from './world.ts';

test('a second review asks for nothing more', () => {
  const w = app({ web: {} });
  expect(w.first).toEqual(['request web-0']);
  expect(w.advance(1000)).toEqual([]);
  expect(w.status).toMatchObject({ state: 'pending', settled: false });
  expect(w.role().requested).toBe(1);
});

// A request is retired by its id, so a grant sends no cancel here or in any test below.
test('a grant is enough, and retires exactly one request (SLIDER-828)', () => {
  const w = app({ web: { instances: 2 } });
  expect(w.grant('web-0', 'a')).toEqual(['launch web-0/1']);
  expect(w.advance(1000)).toEqual([]);
  expect(w.role()).toMatchObject({ requested: 1, starting: 1 });
});

test('shrinking twice releases the highest indexes (SLIDER-538)', () => {
  const w = app({ web: { instances: 6 } }).runAll();
  expect(w.flex({ web: 4 })).toEqual(['release web-4/1', 'release web-5/1']);
  expect(w.advance(1000)).toEqual([]);
  expect(w.flex({ web: 1 })).toEqual(['release web-1/1', 'release web-2/1', 'release web-3/1']);
});

test('shrinking before any grant only cancels (SLIDER-490)', () => {
  const w = app({ web: { instances: 6 } });
  expect(w.flex({ web: 3 })).toEqual(['cancel web-3', 'cancel web-4', 'cancel web-5']);
});

// The app is not torn down: the change is refused.
test('a negative count changes nothing (SLIDER-470)', () => {
  const w = app({ web: { instances: 6 } }).runAll();
  const { state } = w;
  expect(() => w.flex({ web: -2 })).toThrow(/0 or more/);
  expect(() => w.flex({ web: '-8' }, ['web-0'])).toThrow(/negative/);
  expect(w.state).toBe(state);
});

test('cancelling step by step', () => {
  const w = app({ web: { instances: 5 } });
  w.grant('web-0', 'a');
  expect(w.flex({ web: 3 })).toEqual(['cancel web-3', 'cancel web-4']);
  expect(w.flex({ web: 2 })).toEqual(['cancel web-2']);
  expect(w.role().requested).toBe(1);
});

test('cancels and a release in one flex', () => {
  const w = app({ web: { instances: 4 } });
  w.run('web-0', 'a');
  w.run('web-1', 'a');
  expect(w.flex({ web: 1 })).toEqual(['cancel web-2', 'cancel web-3', 'release web-1/1']);
  expect(w.role()).toMatchObject({ requested: 0, releasing: 1, running: 1 });
});

test('a shrink gives up what is down before what serves, and growth fills the gaps', () => {
  const w = app({ web: { instances: 5, ready: { command: 'true' } } });
  for (const name of ['web-1', 'web-2', 'web-3', 'web-4']) w.run(name, name);
  for (const name of ['web-2', 'web-3', 'web-4']) w.report(name, 'ready');
  w.hosts('web-2', { usable: false });
  expect(w.flex({ web: 4 })).toEqual(['cancel web-0']);
  expect(w.flex({ web: 2 })).toEqual(['release web-1/1', 'release web-2/1']);
  expect(w.flex({ web: 1 })).toEqual(['release web-4/1']);
  expect(w.flex({ web: 2 })).toEqual(['request web-0']);
});

test.each<[string, object, object?, object?]>([
  ['a job', { restart: 'on-failure' }],
  ['a role with data', { data: true, placement: { policy: 'sticky' } }],
  ['a strict role', { placement: { policy: 'strict' } }],
  ['a role whose command names its index', { command: 'run --shard $HERDWICK_INDEX' }],
  ['a role whose file names its count', { files: { conf: { text: '${HERDWICK_COUNT}' } } }],
  ["a role whose app's env names its index", {}, {}, { env: { ID: '$HERDWICK_INDEX' } }],
  ['a role that is referred to by index', { ports: ['p'] }, { api: { env: { A: '${web-0.p}' } } }],
])(
  'YARN-8243: the highest index of %s goes first, even while a lower one waits',
  (_, web, others, rest) => {
    const w = app({ web: { instances: 2, ...web }, ...others }, rest);
    w.run('web-1', 'a');
    expect(w.flex({ web: 1 })).toEqual(['release web-1/1']);
  },
);

test('growth counts open requests', () => {
  const w = app({ web: { instances: 3 } });
  w.run('web-0', 'a');
  expect(w.flex({ web: 4 })).toEqual(['request web-3']);
  expect(w.role().requested).toBe(3);
});

test('growth on a full cluster', () => {
  const w = app({ web: { instances: 2 } }).runAll();
  w.flex({ web: 4 });
  expect(w.flex({ web: 8 })).toHaveLength(4);
  expect(w.role()).toMatchObject({ running: 2, requested: 6 });
});

test('two roles in one batch', () => {
  const w = app({ web: {}, db: { instances: 3 } });
  const grants = [2, 1, 2, 2].map((priority, i) => nameless(`c${i}`, 'a', { priority }));
  expect(w.send(...grants)).toEqual(['launch c0', 'launch c1', 'launch c2', 'launch c3']);
  expect(w.flex({ db: 0 })).toEqual(['release c0', 'release c2', 'release c3']);
  expect(w.instance('web-0')?.container).toBe('c1');
});

test('a new role needs a priority of its own', () => {
  const w = app({ web: { priority: 6 } });
  const two = { web: { priority: 6 }, db: { priority: 7 } };
  expect(w.apply(two)).toEqual(['request db-0']);
  expect(w.send(nameless('c', 'a', { priority: 5 }))).toEqual(['release c']);
  expect(() => w.apply({ ...two, web: {}, api: { priority: 6 } })).toThrow(/belongs to role web/);
  expect(() => w.apply({ ...two, db: { priority: 8 } })).toThrow(/cannot change/);
});

// Every instance has a name already, so they share their role's priority.
test("new instances take their role's new size (SLIDER-1138)", () => {
  const w = app({ web: { priority: 6 } });
  const resources = { memory: 640, vcores: 8 };
  w.apply({ web: { priority: 6, instances: 3, resources } });
  expect([...w.requests.values()]).toMatchObject(
    [0, 1, 2].map((i) => ({ instance: `web-${i}`, priority: 6, memoryMb: 640, vcores: 8 })),
  );
  w.flex({ web: 0 });
  expect(w.role()).toMatchObject({ desired: 0, requested: 0 });
});

test("sizes, with `max` waiting for the RM's limits", () => {
  const w = app({
    web: {},
    db: { resources: { memory: 512, vcores: 2 } },
    fat: { resources: { memory: 'max' } },
    wide: { resources: { vcores: 'max' } },
  });
  expect(w.first).toEqual(['request web-0', 'request db-0']);
  expect(w.waits('fat')).toEqual(['limits']);
  w.send({ type: 'hosts', max: { memoryMb: 4096, vcores: 64 } });
  const sizes = w.sent('request').map((r) => `${r.memoryMb}/${r.vcores}`);
  expect(sizes).toEqual(['256/1', '512/2', '4096/1', '256/64']);
});

// Nothing is trimmed to fit: a program given an eighth of its memory would only crash later.
test('a size over the limit waits with a reason', () => {
  const w = app({ web: { resources: { memory: 32768, vcores: 2 } } });
  expect(w.send({ type: 'hosts', max: { memoryMb: 4096, vcores: 64 } })).toEqual(['cancel web-0']);
  expect(w.waits()).toEqual(['too-large']);
  expect(w.role().why).toMatch(/32768 MiB.*4096 MiB/);
  expect(w.apply({ web: { resources: { memory: 4096 } } })).toEqual(['request web-0']);
});

test('names have no gaps, and removed instances leave the list', () => {
  const w = app({ web: { instances: 2 }, db: { instances: 2 } }).runAll();
  w.flex({ web: 3, db: 3 });
  expect(w.runAll().names).toEqual(['web-0', 'web-1', 'web-2', 'db-0', 'db-1', 'db-2']);
  w.flex({ web: 1, db: 1 });
  for (const name of ['web-1', 'web-2', 'db-1', 'db-2']) w.end(name, 143);
  expect(w.names).toEqual(['web-0', 'db-0']);
  w.flex({ web: 2, db: 2 });
  expect(w.names).toEqual(['web-0', 'web-1', 'db-0', 'db-1']);
});

// Growth fills the lowest gap, where YARN Services goes on counting. Removal is by name only.
test('removing named instances (YARN-8761)', () => {
  const w = app({ web: { instances: 6 } }).runAll();
  expect(w.flex({}, ['web-1', 'web-5'])).toEqual(['release web-1/1', 'release web-5/1']);
  w.stop();
  for (const name of w.names) w.end(name, 143);
  w.start();
  expect(w.names).toEqual(['web-0', 'web-2', 'web-3', 'web-4']);
  expect(w.flex({ web: 5 })).toEqual(['request web-1 on host-of-web-1']);
  expect(() => w.flex({}, ['web-5'])).toThrow(/no instance "web-5"/);
});

test('scaling right after submission, or to zero and back, reaches the target in one run', () => {
  const w = app({ web: { instances: 3 } });
  const late = w.allocation('web-2', 'a');
  w.flex({ web: 2 });
  expect(w.send(late)).toEqual(['release web-2/1']);
  w.end('web-2');
  w.runAll().flex({ web: 0 });
  expect(w.flex({ web: 3 })).toEqual(['request web-2']);
  w.end('web-0', 143);
  w.end('web-1', 143);
  expect(w.runAll().status).toMatchObject({ run: 'run1', settled: true });
  expect(w.role()).toMatchObject({ running: 3, requested: 0, releasing: 0, failed: 0 });
});

test("a role that cannot be placed delays neither another's replacement nor a flex", () => {
  const w = app({ gpu: { placement: { label: 'gpu' } }, web: {} });
  w.run('web-0', 'a');
  expect(w.end('web-0')).toEqual(['request web-0 on a']);
  expect(w.flex({ web: 2 })).toEqual(['request web-1']);
  expect(w.role('gpu').why).toContain('no usable host has it');
});

test('zero instances is idle, not finished (YARN-10206)', () => {
  const w = app({ web: { instances: 0, restart: 'never' } });
  expect(w.status).toMatchObject({ state: 'running', settled: true, progress: 100 });
});

test('a flex is stored, and only a changed count in the spec overrides it', () => {
  const w = app({ web: { instances: 2 } });
  w.flex({ web: '+2' });
  w.apply({ web: { instances: 2, env: { A: 'b' } } });
  w.stop();
  w.start();
  expect(w.role().desired).toBe(4);
  w.apply({ web: { instances: 3 } });
  expect(w.role().desired).toBe(3);
});

test('a dropped role drains, and is then forgotten', () => {
  const w = app({ web: {}, db: { instances: 2 } });
  w.run('db-0', 'a');
  expect(w.apply({ web: {} })).toEqual(['cancel db-1', 'release db-0/1']);
  expect(w.waits('db')).toEqual(['releasing']);
  w.end('db-0', 143);
  expect(Object.keys(w.status.roles)).toEqual(['web']);
});

test('a role that is dropped and added again keeps the endings of both lives, and counts on', () => {
  const w = app({ web: {}, db: {} });
  for (const life of [1, 2]) {
    w.run('db-0', 'a');
    expect(w.state.must('instances', 'db-0').attempt).toBe(life);
    w.apply({ web: {} });
    w.end('db-0', 143);
    expect(w.apply({ web: {}, db: {} }), `life ${life}`).toEqual(['request db-0 on a']);
  }
  expect(w.state.count(containers.attempts('db-0'))).toBe(2);
});

test('a flex names the nearest role, and keeps to the limit on instances', () => {
  const w = app({ web: {} });
  expect(() => w.flex({ wep: 1 })).toThrow('Did you mean "web"?');
  expect(() => w.flex({ constructor: 1 })).toThrow(/no role/);
  expect(() => w.flex({})).toThrow(/Give a count/);
  expect(() => w.flex({ web: 100_001 })).toThrow(/over the limit/);
});

test.each<[string, (w: World) => unknown]>([
  ['is lost', (w) => [w.hosts('a', { usable: false }), w.elapse(5 * MINUTE)]],
  ['ends with the app', (w) => w.call([{ type: 'rm-ended', state: 'killed' }])],
])('a dropped role is forgotten as soon as its last container %s', (_, happen) => {
  const w = app({ web: {}, db: {} });
  w.run('db-0', 'a');
  w.apply({ web: {} });
  happen(w);
  expect(Object.keys(w.status.roles)).toEqual(['web']);
});
