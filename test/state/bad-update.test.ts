// A bad update takes nothing more down, and its rollback leaves the app as it was.
import { expect, test } from 'vitest';
import { back, crash, grant, launched, READY, running, settle, up } from './stage.ts';
import { HOUR, MINUTE } from './world.ts';

const web = (more = {}) => ({ web: { instances: 3, ready: READY, command: 'good', ...more } });
const ROLLBACK = { update: { onFailure: 'rollback' } };

function paused(change: object = {}, both: object = {}) {
  const w = running(web(both));
  w.apply(web({ command: 'bad', ...both, ...change }));
  crash(w, 'web-0');
  expect(w.role().update).toBe('paused');
  return w;
}

test.each([{}, { placement: { spread: true } }, { data: true }])(
  'an instance that a paused update has not reached comes back as it was: %j',
  (both) => {
    const w = running(web({ ports: ['http'] }));
    w.hosts('host-of-web-0 host-of-web-1 host-of-web-2');
    w.apply(web({ ports: ['http'], ...both }));
    settle(w);
    const { revision } = w.status;
    w.apply(
      web({ ...both, command: 'bad', ports: ['rpc'], resources: { memory: 512 }, image: 'typo' }),
    );
    crash(w, 'web-0');
    for (const name of ['web-1', 'web-2']) w.end(name, 137);
    expect(w.request('web-1')).toMatchObject({ memoryMb: 256, ports: ['http'], image: undefined });
    for (const name of ['web-1', 'web-2']) grant(w, name);
    for (const name of ['web-1', 'web-2']) w.report(name, 'ready');
    expect(launched(w, 'web-2').command).toBe('good');
    expect(w.instance('web-2')).toMatchObject({ ready: true, revision });
    back(w);
    settle(w);
    expect([w.status.settled, w.id('web-1')]).toEqual([true, w.instance('web-1').container]);
    expect(w.sent('release').filter(({ container }) => container === w.id('web-1'))).toEqual([]);
  },
);

test('so does one whose update could never start, or is still waiting for its first container', () => {
  for (const change of [{ resources: { memory: '64Gi' } }, { command: 'hangs' }]) {
    const w = running(web());
    w.send({ type: 'hosts', max: { memoryMb: 4096, vcores: 4 } });
    w.apply(web(change));
    w.end('web-2', 137);
    grant(w, 'web-2');
    expect(w.report('web-2', 'started')).toEqual([]);
    expect(w.report('web-2', 'ready')).toEqual([]);
    expect(w.instance('web-2')).toMatchObject({ ready: true, revision: 1 });
  }
});

test('a member that falters while another is being updated waits for its turn', () => {
  const w = running(web());
  w.apply(web({ command: 'new' }));
  expect(w.report('web-2', 'ready', { ready: false })).toEqual([]);
  w.end('web-0', 143);
  grant(w, 'web-0');
  expect(w.report('web-0', 'ready')).toEqual(['release web-2/1']);
});

test('a role grows, and an instance restarts, on the revision that worked while the update is paused', () => {
  const w = paused();
  w.flex({ web: 4 });
  w.restart({ instance: 'web-1' });
  w.end('web-1', 143);
  for (const name of ['web-1', 'web-3']) grant(w, name);
  expect(['web-1', 'web-3'].map((name) => launched(w, name).command)).toEqual(['good', 'good']);
});

test('a mended spec reaches those that came back on the old one', () => {
  const w = paused();
  w.end('web-1', 137);
  w.apply(web({ command: 'mended' }));
  settle(w);
  expect(w.instances.map(({ revision }) => revision)).toEqual([3, 3, 3]);
});

test("the new containers' failures count against no limit, and the old ones' still do", () => {
  const w = paused(
    {},
    { failures: { limit: 1 }, health: { minPercent: 100, for: '1m', after: 0 } },
  );
  for (let life = 0; life < 5; life++) {
    w.advance(5 * MINUTE);
    w.runAll().end('web-0', 1);
  }
  expect([w.status.state, w.role().recentFailures, w.role().failed]).toEqual(['running', 0, 6]);
  for (const name of ['web-1', 'web-2']) w.end(name, 1);
  expect(w.status.diagnostics).toContain('over its failures.limit of 1');
});

test("a gang's bad update uses none of its restarts", () => {
  const gang = { gang: { restarts: 0 } };
  const w = running(web({ instances: 1 }), gang);
  w.apply(web({ instances: 1, command: 'bad' }), gang);
  crash(w, 'web-0');
  expect([w.status.state, w.status.gang.restarts, w.role().update]).toEqual([
    'running',
    0,
    'paused',
  ]);
});

test('a role that an update adds fails the update, and goes again with its rollback', () => {
  const w = running(web());
  w.apply({ ...web(), job: { restart: 'never', ...ROLLBACK } });
  w.runAll().end('job-0', 1);
  expect(w.status).toMatchObject({ state: 'running', settled: true, rolledBack: { revision: 2 } });
});

test('an automatic rollback restores the sizes and the gaps that orders had left', () => {
  const roles = (more = {}) => web({ data: true, ...ROLLBACK, ...more });
  const w = running({ ...roles(), api: {} });
  w.flex({ api: 2 }, ['web-1']);
  settle(w);
  const before = w.instances.map(({ name, host }) => [name, host]);
  w.apply(roles({ instances: 4, command: 'bad' }));
  w.runAll().end('web-1', 1);
  settle(w);
  expect(w.status).toMatchObject({ settled: true, blacklist: [], rolledBack: { revision: 2 } });
  expect(w.instances.map(({ name, host }) => [name, host])).toEqual(before);
  expect(w.role().recentFailures).toBe(0);
});

test('the order of keys restarts nothing, at the next edit or after a rollback', () => {
  const pod = (swapped: boolean) => {
    const turn = (map: object) =>
      swapped ? Object.fromEntries(Object.entries(map).reverse()) : map;
    const tolerations = [turn({ key: 'gpu', operator: 'Exists' })];
    return { kubernetes: { pod: turn({ tolerations, nodeSelector: turn({ a: '1', b: '2' }) }) } };
  };
  const w = running({ ...web(pod(false)), api: {} }, pod(false));
  expect(w.revise({ ...web(pod(true)), api: {} }, pod(true)).action).toBe('none');
  expect(w.apply({ api: {}, ...web({ ...pod(true), instances: 4 }) }, pod(true))).toEqual([
    'request web-3',
  ]);
  up(w);
  expect([...back(w), ...w.advance(HOUR)]).toEqual(['release web-3/1']);
});

test("nor does the order of a gang's roles, unless gang.roles gives it", () => {
  const w = running({ a: {}, b: {} }, { gang: {} });
  expect(w.revise({ b: {}, a: {} }, { gang: {} }).action).toBe('none');
  expect(w.revise({ b: {}, a: {} }, { gang: { roles: ['b', 'a'] } }).restarts).toHaveLength(2);
});

test.each([
  ['adds a role', { ...web({ health: {} }), api: { health: {} } }],
  ['grows a role', web({ health: {}, instances: 6, command: 'bad' })],
])('health does not fail the app for an update that %s and gets no container', (_, roles) => {
  const w = running(web({ health: {} }));
  w.apply(roles);
  if (w.role().releasing) w.end('web-0', 143);
  w.advance(HOUR);
  expect(w.status.state).toBe('running');
  expect(Object.values(w.status.roles).map(({ update }) => update)).toContain('paused');
});

test('an update mends a request that could not be met', () => {
  const w = running(web({ resources: { memory: '64Gi' } }));
  w.end('web-1', 'preempted');
  expect(w.apply(web())).toEqual(['cancel web-1', 'request web-1 on host-of-web-1']);
  expect(w.request('web-1').memoryMb).toBe(256);
});

test('a broken instance stays on its host, so that those that refer to it are left alone', () => {
  const w = paused();
  w.hosts('a b c');
  for (let life = 0; life < 10; life++) {
    w.advance(5 * MINUTE);
    expect(w.request('web-0').hosts).toEqual(['host-of-web-0']);
    w.runAll().end('web-0', 1);
  }
});

test("a gang member that has not changed fails its fellow's update, and not the app", () => {
  const roles = (command: string) => ({ ps: { command }, trainer: { restart: 'never' } });
  const w = running(roles('good'), { gang: {} });
  w.apply(roles('bad'), { gang: {} });
  for (const name of w.names) w.end(name, 143);
  up(w);
  w.end('trainer-0', 1);
  w.end('ps-0', 143);
  expect([w.status.state, w.role('ps').update]).toEqual(['running', 'paused']);
  back(w);
  settle(w);
  expect(w.status).toMatchObject({ state: 'running', settled: true });
});

test('nothing is taken down for a reference to an instance that a shrink has removed', () => {
  const roles = (env = {}) => ({ ...web({ instances: 2, ports: ['p'] }), api: { env } });
  const w = running(roles());
  w.end('web-0', 137);
  w.flex({ web: 1 });
  expect(w.apply(roles({ WEB: '${web-0.p}' }))).toEqual([]);
  expect(w.role('api').why).toContain('${web-0.p}, and there is no such instance');
});

test.each([
  ['No such file', 'No such file.'],
  ['No such file.', 'No such file.'],
  ['See http://logs/1', 'See http://logs/1'],
])("a paused update's status ends the program's line %j as %j", (message, ending) => {
  const w = running(web());
  w.apply(web({ command: 'bad' }));
  w.end('web-0', 143);
  grant(w, 'web-0');
  w.report('web-0', 'completed', { exitCode: 1, cause: 'exited', message });
  const { text } = w.status.roles.web.waits.find(({ kind }) => kind === 'update');
  expect(text.split('web-0/2). ')[1]).toBe(ending);
});
