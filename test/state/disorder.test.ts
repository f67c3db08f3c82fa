import { expect, test } from 'vitest';
import { KEPT_ENDED } from '../../lib/state/model/limits.ts';
import { app, HOUR, nameless } from './world.ts';

const running = (container: string, host: string, priority = 1) =>
  nameless(container, host, { priority, started: true });

test('a repeated start changes nothing', () => {
  const w = app({ web: {} }).runAll();
  const { version } = w.state;
  w.report('web-0', 'started');
  expect([w.state.version, w.role().started]).toEqual([version, 1]);
});

test('every event twice, and a grant nobody asked for: one launch each, and one release', () => {
  const w = app({ web: { instances: 2 } });
  const grants = [w.allocation('web-0', 'a'), nameless('c', 'a'), nameless('extra', 'b')];
  expect(w.send(...grants, ...grants)).toEqual(['release extra', 'launch c', 'launch web-0/1']);
  expect(w.send(...grants)).toEqual([]);
  const ends = ['extra', 'c'].map((container) => ({ type: 'completed', container, exitCode: 1 }));
  expect(w.send(...ends, ...ends)).toEqual(['request web-1 on a']);
  expect(w.send(...grants, ...ends)).toEqual([]);
  expect(w.status).toMatchObject({
    surplus: 1,
    unknownCompleted: 0,
    roles: { web: { failed: 1 } },
  });
});

test('an event that makes no sense does not spoil its batch (YARN-10341)', () => {
  const w = app({ web: {} }).runAll();
  w.send(
    { type: 'completed', container: 'stranger' },
    { type: 'started', container: 'nobody' },
    { type: 'start-failed', container: 'web-0/1' },
    { type: 'completed', container: 'web-0/1', exitCode: 1 },
  );
  expect(w.rejected.map(({ index }) => index)).toEqual([1, 2]);
  expect(w.status).toMatchObject({ unknownCompleted: 1, roles: { web: { requested: 1 } } });
});

test('a completion before its allocation is remembered, and the instance asks again', () => {
  const w = app({ web: {} });
  const grant = w.allocation('web-0', 'a');
  w.end('web-0');
  expect(w.send(grant)).toEqual(['request web-0']);
  expect(w.send(grant)).toEqual([]);
  w.report('web-0', 'started');
  expect(w.role()).toMatchObject({ requested: 1, running: 0 });
});

test.each([0, 1])('exit %i in the call that brings the grant is no result of a job', (exitCode) => {
  const w = app({ web: { restart: 'never', placement: { policy: 'strict' } } });
  const grant = w.allocation('web-0', 'a');
  expect(w.send(grant, { type: 'completed', container: grant.container, exitCode })).toEqual([
    'request web-0',
  ]);
  expect(w.role()).toMatchObject({ completed: 0, failed: 0 });
});

test('a grant, its start and its exit count in one call as in three', () => {
  const w = app({ web: { restart: 'never' } });
  const grant = w.allocation('web-0', 'a');
  const { container } = grant;
  w.send(grant, { type: 'started', container }, { type: 'completed', container, exitCode: 0 });
  expect(w.status.state).toBe('succeeded');
});

test('a grant that races a failure is not bound (YARN-7486)', () => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  const ended = { type: 'completed', container: 'web-0/1', exitCode: 1 };
  expect(w.send(ended, nameless('c', 'a'))).toEqual(['release c', 'request web-0 on a']);
  expect(w.send({ ...nameless('d', 'a'), request: w.sent('request')[0]?.request })).toEqual([
    'release d',
  ]);
});

const ORDERS = ['123', '132', '213', '231', '312', '321'];

test.each(ORDERS)('the latest readiness stands when reports come as %s', (order) => {
  const w = app({ web: { ready: { command: 'true' } } });
  w.grant('web-0', 'a');
  for (const n of order) w.report('web-0', 'ready', { ready: n !== '2', at: w.now + +n });
  expect(w.role()).toMatchObject({ ready: 1, started: 1 });
});

test.each(ORDERS)("a host's latest report stands when they come as %s", (order) => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  for (const n of order) {
    w.send({ type: 'hosts', hosts: [{ host: 'a', usable: n !== '2' }], at: w.now + +n });
  }
  expect(w.advance(HOUR)).toEqual([]);
});

test.each(ORDERS)("the RM's latest limits stand when they come as %s", (order) => {
  const w = app({ web: { resources: { memory: 512 } } });
  for (const n of order) {
    const max = { memoryMb: n === '2' ? 256 : 1024, vcores: 1 };
    w.send({ type: 'hosts', hosts: [], max, at: w.now + +n });
  }
  expect(w.role().requested).toBe(1);
});

test('an inventory rebuilds every role', () => {
  const w = app({ web: {}, api: { instances: 2 }, db: { instances: 3 } });
  const containers = [1, 2, 2, 3, 3, 3].map((priority, i) => running(`c${i}`, `h${i}`, priority));
  const commands = w.send({ type: 'inventory', containers });
  expect(commands.filter((command) => !command.startsWith('cancel'))).toEqual([]);
  expect([w.requests.size, w.status.adopted, w.status.settled]).toEqual([0, 6, true]);
  expect(Object.values(w.status.roles).map((role) => role.running)).toEqual([1, 2, 3]);
  expect(w.send({ type: 'inventory', asOf: w.cursor, containers })).toEqual([]);
});

test('an adopted container is not taken for a young one', () => {
  const w = app({ web: {} });
  w.send({ type: 'inventory', containers: [running('c', 'a'), running('extra', 'a')] });
  w.send({ type: 'completed', container: 'c', exitCode: 1 });
  expect(w.role()).toMatchObject({ failed: 1, startFailed: 0 });
  expect(w.sent('release')).toMatchObject([{ container: 'extra' }]);
});

// There is no timeout: a container stands until an inventory that should list it does not.
test('absence counts only as of a cursor (YARN-7565, SLIDER-1189)', () => {
  const w = app({ web: {} });
  const before = w.cursor;
  w.run('web-0', 'a');
  expect(w.advance(100 * HOUR)).toEqual([]);
  for (const asOf of [undefined, before, '999999', 'nonsense']) {
    expect(w.send({ type: 'inventory', asOf, containers: [] })).toEqual([]);
  }
  const commands = w.send({ type: 'inventory', asOf: w.cursor, containers: [] });
  expect([commands, w.role().lost]).toEqual([['request web-0 on a'], 1]);
});

test('an ended container that an inventory lists is stopped, not revived', () => {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  const [stale, containers] = [w.cursor, [running('web-0/1', 'a')]];
  w.end('web-0');
  expect(w.send({ type: 'inventory', asOf: stale, containers })).toEqual([]);
  expect(w.send({ type: 'inventory', asOf: w.cursor, containers })).toEqual(['release web-0/1']);
  expect(w.role().running).toBe(0);
});

test('a late inventory does not revive an ended container that has been forgotten', () => {
  const w = app({ web: {} }, {}, { large: true });
  const grant = w.allocation('web-0', 'a');
  w.send(grant);
  const late = { type: 'inventory', asOf: w.cursor, containers: [{ ...grant, started: true }] };
  w.end('web-0');
  w.send(
    ...Array.from({ length: KEPT_ENDED }, (_, i) => ({ type: 'completed', container: `x${i}` })),
  );
  expect(w.send(late)).toEqual(['release web-0/1']);
  expect(w.role()).toMatchObject({ running: 0, requested: 1 });
});

test('a listed container that is refused has still spent its request', () => {
  const w = app({ web: { placement: { policy: 'strict' } } }).runAll();
  w.end('web-0');
  const containers = [{ ...w.allocation('web-0', 'elsewhere'), started: true }];
  expect(w.send({ type: 'inventory', containers })).toEqual([
    'release web-0/2',
    'request web-0 on host-of-web-0',
  ]);
});

test("another run's calls and grants are refused (YARN-7958)", () => {
  const w = app({ web: {} });
  const old = w.allocation('web-0', 'a');
  w.stop();
  w.start();
  expect(() => w.call([old], { run: 'run1' })).toThrow(/run2, not run1/);
  expect(w.send(old)).toEqual(['release web-0/1']);
});

test('epochs only rise, across runs too, and may be left out (YARN-10119)', () => {
  const w = app({ web: {} });
  for (const epoch of [1, 500, 500, undefined]) w.call([], { epoch });
  w.stop();
  w.start();
  expect(() => w.call([], { epoch: 499, run: 'run1' })).toThrow(/Epoch 499 is stale/);
});
