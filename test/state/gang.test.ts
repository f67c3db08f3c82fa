import { expect, test } from 'vitest';
import { revise } from '../../lib/state/actions/revise.ts';
import { app, HOUR, MINUTE, SECOND, specOf, World } from './world.ts';

const JOB = { restart: 'on-failure' };
const NAMES = ['worker-0', 'worker-1', 'worker-2'];
const REQUESTS = NAMES.map((name) => `request ${name}`);
const asked = (commands: string[]) => commands.map((each) => each.replace(/ on .*/, ''));

/** Meets every open request, and starts what is then launched. */
function form(w: World) {
  const names = [...w.requests.values()].map(({ instance }) => instance);
  const taken = names.flatMap((name, n) => w.grant(name, `h${n}`, { ports: { gang: 7000 + n } }));
  const launched = names.filter((name) => taken.includes(`launch ${w.id(name)}`));
  for (const name of launched) w.report(name, 'started');
  return launched;
}

function running(gang: object = {}, role: object = {}) {
  const w = app({ worker: { ...JOB, instances: 3, ...role } }, { gang });
  form(w);
  w.advance(5 * MINUTE);
  return w;
}

/** The RM ends what was released. Returns the commands that the last ending causes. */
function drain(w: World) {
  const leaving = w.instances.filter(({ state }) => state === 'releasing');
  return leaving.map(({ name }) => w.end(name, 143)).at(-1) ?? [];
}

const envOf = (w: World, name: string) =>
  w.sent('launch').findLast(({ instance }) => instance === name)!.env;

test('nothing is launched until every member has a container', () => {
  const roles = { ps: {}, worker: { ...JOB, instances: 2 }, board: {} };
  const w = app(roles, { gang: { roles: ['ps', 'worker'] } });
  expect(w.grant('board-0', 'a')).toEqual(['launch board-0/1']);
  expect([w.grant('worker-0', 'a'), w.grant('ps-0', 'a')]).toEqual([[], []]);
  expect(w.role('ps').why).toContain('which has 2 of 3 containers');
  expect(w.role('ps').waits).toMatchObject([{ kind: 'gang', until: w.now + 10 * MINUTE }]);
  expect(w.grant('worker-1', 'b')).toEqual([
    'launch ps-0/1',
    'launch worker-0/1',
    'launch worker-1/1',
  ]);
  expect(w.status.gang).toMatchObject({ state: 'running', generation: 1, restarts: 0 });
  expect(envOf(w, 'ps-0').HERDWICK_GENERATION).toBe('1');
  expect(envOf(w, 'board-0').HERDWICK_GENERATION).toBeUndefined();
});

test('a partial gang is given back at its timeout, which runs from its first container', () => {
  const w = app({ worker: { ...JOB, instances: 3 } }, { gang: { timeout: '1m' } });
  expect(w.advance(HOUR)).toEqual([]);
  w.grant('worker-0', 'a');
  expect(w.advance(MINUTE - 1)).toEqual([]);
  expect(w.advance(1)).toEqual(['cancel worker-1', 'cancel worker-2', 'release worker-0/1']);
  expect(drain(w)).toEqual([]);
  expect(w.role('worker').why).toContain('gave its containers back');
  expect(w.advance(MINUTE)).toEqual(REQUESTS);
  expect(form(w)).toEqual(NAMES);
  expect(w.status.gang).toMatchObject({ generation: 1, restarts: 0 });
  expect(w.role('worker')).toMatchObject({ failed: 0, recentFailures: 0 });
});

test.each([1, 2, 3, 4, 5, 6, 7, 8])('two gangs that cannot both fit both finish (%i)', (seed) => {
  const worlds = ['a', 'b'].map((side) => {
    const w = new World(true);
    const spec = specOf({ worker: { ...JOB, instances: 3 } }, { gang: { timeout: '30s' } });
    w.commit(revise({ spec, run: `${side}${seed}` }));
    return w;
  });
  const held = () => worlds.flatMap((w) => w.instances).filter((i) => i.container).length;
  for (let second = 0; second < 900 && worlds.some((w) => w.state.active); second++) {
    // An RM that is fair to a fault: it deals its 4 places in turn, one each a second.
    for (const w of worlds) {
      w.advance(SECOND);
      drain(w);
      const [request] = w.requests.values();
      if (request && held() < 4) w.grant(request.instance, 'h');
      for (const { name, revision, startedAt } of w.instances) {
        if (revision && !startedAt) w.report(name, 'started');
        else if (w.now - startedAt >= 20 * SECOND) w.end(name, 0);
      }
    }
  }
  expect(worlds.map((w) => w.status.state)).toEqual(['succeeded', 'succeeded']);
  expect(worlds.map((w) => w.sent('launch').length)).toEqual([3, 3]);
  expect(worlds[0].story).toContain('It had 2 of 3 containers at its timeout of 30s');
});

test('a member tries other hosts before the timeout, however long its escalateAfter', () => {
  const w = running({ timeout: '20s' }, { placement: { escalateAfter: '1h' } });
  w.end('worker-2', 'preempted');
  expect(drain(w)).toContain('request worker-2 on h2');
  w.grant('worker-0', 'h0');
  w.grant('worker-1', 'h1');
  expect(w.role('worker').why).toContain('It takes another host after 10s');
  expect(w.advance(11 * SECOND)).toContain('request worker-2 near h2');
});

test('a failure is excused even if its role has gone meanwhile', () => {
  const w = app({ ps: {}, worker: JOB }, { gang: {} });
  form(w);
  w.end('worker-0', 1);
  w.apply({ ps: {} }, { gang: {} });
  expect(asked(w.end('ps-0', 'preempted'))).toEqual(['request ps-0']);
});

test('a preset waits for its ports, and says so', () => {
  const w = app({ worker: JOB }, { gang: { preset: 'pytorch' } });
  expect(w.grant('worker-0', 'a')).toEqual([]);
  expect(w.role('worker').why).toContain('needs the port "gang"');
});

test('a host that is reported gone before its container excuses the failure', () => {
  const w = running({ restarts: 0 });
  w.hosts('h2', { usable: false });
  w.end('worker-0', 1);
  expect(asked(drain(w))).toEqual(REQUESTS);
});

test.each([
  ['preempted', 2],
  [143, 3],
] as const)(
  "a gang's update is rolled back only for a failure that counts (%s)",
  (how, revision) => {
    const w = running();
    const worker = { ...JOB, instances: 3, command: 'new', update: { onFailure: 'rollback' } };
    w.apply({ worker }, { gang: {} });
    drain(w);
    form(w);
    w.end('worker-0', 1);
    w.end('worker-1', how);
    drain(w);
    expect(w.status.revision).toBe(revision);
  },
);

test('one failure stops the whole generation before the next begins, and counts once', () => {
  const w = running();
  const crash = (name: string) => ({ type: 'completed', container: w.id(name), exitCode: 1 });
  expect(w.send(crash('worker-1'), crash('worker-2'))).toEqual(['release worker-0/1']);
  expect(w.role('worker').why).toContain('waiting for the rest of the gang to stop (1 left)');
  expect(w.advance(HOUR)).toEqual([]);
  expect(asked(w.end('worker-0', 1))).toEqual(REQUESTS);
  expect(form(w)).toEqual(NAMES);
  expect(w.role('worker')).toMatchObject({ failed: 1, recentFailures: 1, running: 3 });
  expect(w.role('worker').lastFailure).toContain('worker-1 exited with code 1');
  expect(w.status.gang).toMatchObject({ generation: 2, restarts: 1 });
});

test.each([
  [{ restarts: 1 }, {}, 2, 'after 1 of its 1 restarts (gang.restarts). Last, worker-1 exited'],
  [{ restarts: 0 }, {}, 1, 'gang.restarts'],
  [{ restarts: 'unlimited' }, { failures: { limit: 4 } }, 5, 'over its failures.limit of 4'],
  [{}, { restart: 'never' }, 1, 'restart: never'],
])('%j and %j end the app at failure %i', (gang, role, fatal, words) => {
  const w = running(gang, role);
  for (let failure = 1; failure <= fatal; failure++) {
    expect(w.status.state).toBe('running');
    w.end('worker-1', 1);
    drain(w);
    form(w);
    w.advance(5 * MINUTE);
  }
  expect(w.status).toMatchObject({ state: 'failed', gang: { generation: fatal } });
  expect(w.status.diagnostics).toContain(words);
});

test.each([
  ['first', ['preempted', 1]],
  ['after a peer has crashed for want of it', [1, 'preempted']],
  ['as a lost host, after that crash', [1, 'host-lost']],
] as const)('preemption does not count, reported %s', (_, [first, second]) => {
  const w = running({ restarts: 0 }, { restart: 'never' });
  w.end('worker-0', first);
  w.end('worker-1', second);
  expect(asked(drain(w))).toEqual(REQUESTS);
  form(w);
  expect(w.status).toMatchObject({ state: 'running', gang: { generation: 2, restarts: 0 } });
  expect(w.role('worker').recentFailures).toBe(0);
});

test('a gang that keeps failing at once backs off as one, whoever fails, until a restart', () => {
  const w = running({ restarts: 'unlimited' });
  const fail = (name: string) => (w.end(name, 1), asked(drain(w)));
  for (const name of ['worker-0', 'worker-1']) {
    expect(fail(name)).toEqual(REQUESTS);
    form(w);
  }
  expect(fail('worker-2')).toEqual([]);
  expect(w.role('worker').why).toContain('backing off after 2 short lives');
  expect(asked(w.advance(SECOND))).toEqual(REQUESTS);
  form(w);
  expect(fail('worker-0')).toEqual([]);
  expect(asked(w.restart())).toEqual(REQUESTS);
});

test('members that had succeeded run again with the rest', () => {
  const w = running();
  expect(w.end('worker-0', 0)).toEqual([]);
  w.end('worker-1', 1);
  // It was told to stop, so its exit code says nothing of its work.
  expect(asked(w.end('worker-2', 0))).toEqual(REQUESTS);
  form(w);
  for (const name of NAMES) w.end(name, 0);
  expect(w.status).toMatchObject({ state: 'succeeded', gang: { state: 'ended', generation: 2 } });
});

test('once the work is done, a service of the gang is replaced alone', () => {
  const roles = { ps: {}, worker: JOB, export: { ...JOB } };
  const w = app(roles, { gang: { roles: ['ps', 'worker'] } });
  w.run('export-0', 'x');
  form(w);
  w.end('worker-0', 0);
  expect(w.end('ps-0', 1)).toEqual(['request ps-0 on h0']);
  expect(w.grant('ps-0', 'h0')).toEqual(['launch ps-0/2']);
  expect(w.instance('worker-0').state).toBe('succeeded');
});

test.each([
  ['a flex up', (w: World) => w.flex({ worker: 4 }), 4],
  ['a flex down', (w: World) => w.flex({ worker: 2 }), 2],
  ['a restart of one', (w: World) => w.restart({ instance: 'worker-1' }), 3],
  ['a restart of the role', (w: World) => w.restart({ role: 'worker' }), 3],
  [
    'a new spec',
    (w) => w.apply({ worker: { ...JOB, instances: 3, command: 'x' } }, { gang: {} }),
    3,
  ],
])('%s makes one new generation, and costs no restart', (_, act, size) => {
  const w = running();
  expect(act(w)).toEqual(NAMES.map((name) => `release ${name}/1`));
  drain(w);
  expect(form(w)).toHaveLength(size);
  expect(w.advance(HOUR)).toEqual([]);
  expect(w.status).toMatchObject({ settled: true, gang: { generation: 2, restarts: 0 } });
});

test('restart --move frees every member from its host', () => {
  const w = running({}, { placement: { policy: 'strict' } });
  w.restart({ role: 'worker', move: true });
  expect(drain(w)).toEqual([
    'request worker-0 on h1,h2',
    'request worker-1 on h0,h2',
    'request worker-2 on h0,h1',
  ]);
});

test('a gang may be added to a running app, and taken away', () => {
  const roles = { worker: { ...JOB, instances: 3 } };
  const w = app(roles).runAll();
  expect(w.apply(roles, { gang: {} })).toHaveLength(3);
  drain(w);
  expect(form(w)).toEqual(NAMES);
  w.advance(MINUTE);
  expect(w.apply(roles)).toEqual(['release worker-0/2']);
  expect(w.status.gang).toBeUndefined();
});

test('no member asks until all can', () => {
  const roles = { db: {}, ps: {}, worker: { after: ['db'], resources: { memory: 'max' } } };
  const w = app(roles, { gang: { roles: ['ps', 'worker'] } });
  expect([w.first, w.run('db-0', 'a')]).toEqual([['request db-0'], ['launch db-0/1']]);
  expect(w.role('ps').why).toContain('until its role worker can');
  expect(w.waits('worker')).toEqual(['limits']);
  const limits = { type: 'hosts', max: { memoryMb: 1024, vcores: 1 } };
  expect(w.send(limits)).toEqual(['request ps-0', 'request worker-0']);
});

test("one member's missing peer holds back them all", () => {
  const roles = { db: { ports: ['sql'] }, ps: {}, worker: { env: { DB: '${db-0.sql}' } } };
  const w = app(roles, { gang: { roles: ['ps', 'worker'] } });
  expect([w.grant('ps-0', 'a'), w.grant('worker-0', 'a')]).toEqual([[], []]);
  expect(w.role('ps').why).toContain("whose role worker lacks a peer's address");
  expect(w.grant('db-0', 'b', { ports: { sql: 5432 } })).toHaveLength(3);
});

test('a whole gang is adopted from an inventory, and part of one is not', () => {
  const adopt = (count: number) => {
    const w = app({ worker: { ...JOB, instances: 3 } }, { gang: {} });
    const containers = NAMES.slice(0, count).map((n) => ({
      ...w.allocation(n, 'a'),
      started: true,
    }));
    return [w.send({ type: 'inventory', asOf: w.cursor, containers }), w.status.gang.state];
  };
  expect(adopt(3)).toEqual([[], 'running']);
  expect(adopt(1)).toEqual([
    ['cancel worker-1', 'cancel worker-2', 'release worker-0/1'],
    'stopping',
  ]);
});

test('a gang too large for one commit starts and restarts whole', () => {
  const w = app({ worker: { ...JOB, instances: 1500 } }, { gang: {} }, { large: true });
  const grants = w.names.map((name) => w.allocation(name, 'a'));
  expect(w.send(...grants.slice(1))).toEqual([]);
  expect(w.send(grants[0])).toHaveLength(1500);
  expect(w.end('worker-7', 1)).toHaveLength(1499);
  const ends = w.names.map((name) => ({ type: 'completed', container: w.id(name), exitCode: 1 }));
  expect(w.send(...ends.slice(1))).toEqual([]);
  expect(w.send(ends[0])).toHaveLength(1500);
  expect(w.role('worker').recentFailures).toBe(1);
});

test('pytorch: ranks run through the roles with no gaps, and env wins', () => {
  const roles = { worker: { ...JOB, instances: 3, env: { LOCAL_RANK: 5 } }, master: JOB };
  const w = app(roles, { gang: { roles: ['master', 'worker'], preset: 'pytorch' } });
  w.flex({}, ['worker-1']);
  for (const [n, name] of ['worker-0', 'worker-2'].entries()) {
    w.grant(name, 'a', { ports: { gang: 7001 + n } });
  }
  w.grant('master-0', 'b', { address: 'fd00::1', ports: { gang: 7000 } });
  const common = { WORLD_SIZE: '3', MASTER_ADDR: 'fd00::1', MASTER_PORT: '7000', PET_NNODES: '3' };
  expect(envOf(w, 'master-0')).toMatchObject({ ...common, RANK: '0', LOCAL_RANK: '0' });
  expect(envOf(w, 'worker-2')).toMatchObject({
    ...{ ...common, RANK: '2', PET_NODE_RANK: '2', ROLE_RANK: '1', ROLE_WORLD_SIZE: '2' },
    ...{ LOCAL_RANK: '5', TORCHELASTIC_RESTART_COUNT: '0', TORCHELASTIC_MAX_RESTARTS: '3' },
  });
});

test('tensorflow: TF_CONFIG lists the cluster, and the evaluator only for itself', () => {
  const roles = {
    ps: {},
    worker: { ...JOB, instances: 2 },
    evaluator: {},
    chief: { instances: 0 },
  };
  const w = app(roles, { gang: { preset: 'tensorflow' } });
  form(w);
  const cluster = { ps: ['h0:7000'], worker: ['h1:7001', 'h2:7002'] };
  expect(JSON.parse(envOf(w, 'worker-1').TF_CONFIG)).toEqual({
    cluster,
    task: { type: 'worker', index: 1 },
    environment: 'cloud',
  });
  const { cluster: seen } = JSON.parse(envOf(w, 'evaluator-0').TF_CONFIG);
  expect(seen).toEqual({ ...cluster, evaluator: ['h3:7003'] });
});

test.each([
  [{ a: {} }, { roles: ['b'] }, 'gang.roles[0]: there is no role "b"'],
  [{ a: {} }, { roles: [] }, 'gang.roles: is empty'],
  [{ a: {}, b: { after: ['a'] } }, {}, 'b and a are in the gang, so they start together'],
  [{ a: {}, b: { after: ['x'] }, x: { after: ['a'] } }, { roles: ['a', 'b'] }, 'can never be met'],
  [
    { a: {}, b: { env: { X: '${x.p}' } }, x: { ports: ['p'], after: ['a'] } },
    { roles: ['a', 'b'] },
    'x waits for a, which needs ${x.p}',
  ],
])('a gang that could never start is refused: %j', (roles, gang, words) => {
  expect(() => specOf(roles, { gang })).toThrow(words);
});
