import { expect, test } from 'vitest';
import { rollBack } from '../../lib/state/actions/rollback.ts';
import { KEPT_REVISIONS } from '../../lib/state/model/limits.ts';
import { app, MINUTE, SECOND, type World } from './world.ts';

const ready = { command: 'true' };
const web = (more = {}) => ({ web: { instances: 3, ready, ...more } });

/** Starts every requested instance, and passes its probe. */
function up(w: World) {
  const names = [...w.requests.values()].map(({ instance }) => instance);
  w.runAll();
  return names.flatMap((name) => w.report(name, 'ready'));
}

/** Ends the released containers, and gives what follows once their replacements are ready. */
function replace(w: World, ...names: string[]) {
  for (const name of names) w.end(name, 143);
  return up(w);
}

function running(roles: Record<string, object>) {
  const w = app(roles);
  while (w.requests.size > 0) up(w);
  return w;
}

function back(w: World, revision?: number) {
  w.order((draft) => rollBack(draft, { revision }));
  return w.send();
}

const commands = (w: World) =>
  w.instances.map(
    ({ container }) => w.sent('launch').find((l) => l.container === container)?.command,
  );

test('a changed spec rolls one at a time, each only when the last is ready', () => {
  const w = running(web());
  const plan = w.revise(web({ command: 'new' }));
  expect(plan.restarts).toEqual(['web-0', 'web-1', 'web-2']);
  expect(plan.effects).toEqual(['Role web restarts, 1 at a time: web-0, web-1, web-2.']);
  expect(w.send()).toEqual(['release web-0/1']);
  expect(w.end('web-0', 143)).toEqual(['request web-0 on host-of-web-0']);
  expect(w.run('web-0', 'host-of-web-0')).toEqual(['launch web-0/2']);
  expect(w.role()).toMatchObject({ update: 'rolling', outdated: 2, ready: 2 });
  expect(w.role().why).toContain('2 outdated: at most 1 may be down at a time.');
  expect(w.report('web-0', 'ready')).toEqual(['release web-1/1']);
  expect(replace(w, 'web-1')).toEqual(['release web-2/1']);
  expect([w.status.settled, replace(w, 'web-2'), w.status.settled]).toEqual([false, [], true]);
  expect([commands(w), w.role().update, w.role().failed]).toEqual([
    ['new', 'new', 'new'],
    undefined,
    0,
  ]);
});

test('a change that no container would notice restarts nothing', () => {
  const w = running(web());
  expect(w.revise(web({ update: { batch: 2 }, failures: { limit: 4 } })).restarts).toEqual([]);
  expect([w.send(), w.status.settled]).toEqual([[], true]);
});

test('a restart is paced the same way, and one that is down for another reason counts', () => {
  const w = running(web({ instances: 4, update: { batch: 2 } }));
  w.end('web-3', 1);
  expect(w.restart()).toEqual(['release web-0/1']);
  expect(up(w)).toEqual(['release web-1/1']);
  expect(replace(w, 'web-0', 'web-1')).toEqual(['release web-2/1']);
  expect([replace(w, 'web-2'), w.status.settled]).toEqual([[], true]);
});

test('a role that cannot grow still rolls, and one that shrinks restarts only those that stay', () => {
  const w = running(web());
  w.flex({ web: 5 });
  expect(w.apply(web({ command: 'new' }))).toEqual(['release web-0/1']);
  const small = running(web());
  expect(small.revise(web({ command: 'new', instances: 2 })).restarts).toEqual(['web-0', 'web-1']);
});

test('roles roll in the order of `after`, even through one that has not changed', () => {
  const roles = (command: string) => ({
    web: { command, ready, after: ['cache'] },
    cache: { ready, after: ['db'] },
    db: { command, ready },
  });
  const w = running(roles('run'));
  expect(w.apply(roles('new'))).toEqual(['release db-0/1']);
  expect(w.role().why).toBe('1 outdated: waiting for role db to be updated.');
  expect(replace(w, 'db-0')).toEqual(['release web-0/1']);
});

test('with no check, a program that crashes as it starts takes down one instance and no more', () => {
  const w = app({ web: { instances: 3 } }).runAll();
  w.apply({ web: { instances: 3, command: 'broken' } });
  w.end('web-0', 143);
  expect(w.run('web-0', 'host-of-web-0')).toEqual(['launch web-0/2']);
  expect(w.advance(SECOND)).toEqual([]);
  w.end('web-0', 127, { message: 'broken: not found' });
  w.runAll().advance(60 * MINUTE);
  expect(w.role()).toMatchObject({ update: 'paused', outdated: 2 });
  expect(w.role().why).toMatch(
    /paused, with 2 outdated. Roll back.* web-0 exited with code 127 .* broken: not found/,
  );

  const plan = w.revise({ web: { instances: 3, command: 'broken' } });
  expect(plan).toMatchObject({
    action: 'none',
    effects: [
      'Role web goes on with its paused update.',
      'Role web restarts, 1 at a time: web-1, web-2.',
    ],
  });
  expect(w.send()).toEqual(['release web-1/1']);
});

test('one that never gets ready pauses at the timeout, and a rollback replaces only that one', () => {
  const w = running(web());
  w.apply(web({ command: 'hangs' }));
  w.end('web-0', 143);
  w.runAll().advance(10 * MINUTE + 32 * SECOND - 1);
  expect(w.role().update).toBe('rolling');
  w.advance(1);
  expect(w.role().why).toContain('not ready within the update.timeout of 10m');
  expect(back(w)).toEqual(['release web-0/2']);
  expect([replace(w, 'web-0'), commands(w)]).toEqual([[], ['run', 'run', 'run']]);
  expect(w.status).toMatchObject({ settled: true, revision: 3 });
});

test('onFailure: rollback goes back past a second bad revision, and only once', () => {
  const update = { onFailure: 'rollback' };
  const w = running(web({ update }));
  w.apply(web({ update, command: 'bad' }));
  expect(replace(w, 'web-0')).toEqual(['release web-1/1']);
  w.apply(web({ update, command: 'worse' }));
  w.end('web-1', 143);
  w.runAll().end('web-1', 1);
  expect(w.status).toMatchObject({
    revision: 4,
    rolledBack: { revision: 3, reason: expect.stringContaining('web-1 exited') },
  });
  expect(w.state.spec.roles.web.command).toBe('run');

  w.runAll().end('web-1', 1);
  expect([w.status.revision, w.role().update]).toEqual([4, 'paused']);
  w.apply(web({ update }));
  expect(up(w)).toEqual(['release web-0/2']);
  expect([replace(w, 'web-0'), commands(w)]).toEqual([[], ['run', 'run', 'run']]);
});

test('a mended spec ends the back-off that the broken one earned', () => {
  const w = app({ web: { command: 'broken', failures: { backoff: '1h', perHost: -1 } } });
  w.runAll().end('web-0', 1);
  w.runAll().end('web-0', 1);
  expect(w.waits()).toEqual(['backoff']);
  expect(w.apply({ web: {} })).toEqual(['request web-0 on host-of-web-0']);
});

test('rollback works twice in a row, with no instances, and on an app that has ended', () => {
  const w = app({ web: { instances: 0 } });
  expect(() => back(w)).toThrow('has had only one revision');
  w.apply({ web: { instances: 0, command: 'new' }, db: { instances: 0 } });
  const now = () => [
    w.status.revision,
    w.state.spec.roles.web.command,
    Object.keys(w.status.roles),
  ];
  back(w);
  expect(now()).toEqual([3, 'run', ['web']]);
  back(w);
  expect([now(), w.status.settled]).toEqual([[4, 'new', ['web', 'db']], true]);
  w.stop();
  back(w, 1);
  expect([now(), w.status.state]).toEqual([[5, 'run', ['web']], 'stopped']);
});

test("a rollback keeps the run's queue and priorities, and names the revisions that are kept", () => {
  const w = app({ web: { instances: 0, priority: 7 } }, { queue: 'old' });
  w.stop();
  w.apply({ web: { instances: 0, priority: 2, command: 'new' } }, { queue: 'new' });
  w.start();
  back(w);
  expect(w.state.spec).toMatchObject({
    queue: 'new',
    roles: { web: { priority: 2, command: 'run' } },
  });
  for (let i = 0; i < KEPT_REVISIONS; i++) back(w);
  expect(() => back(w, 1)).toThrow('no revision 1. It keeps 4, 5, 6, 7, 8, 9, 10, 11, 12, 13.');
});

test('a serving container leaves the endpoints ahead of its signal, unless the run is ending', () => {
  const w = app({
    web: { instances: 2, ports: [{ name: 'http', port: 80 }], stop: { drain: '5s' } },
  }).runAll();
  w.restart();
  expect(w.instances.map(({ ready }) => ready)).toEqual([false, true]);
  w.stop();
  w.kill();
  expect(w.sent('release').map(({ container, delayMs }) => [container, delayMs])).toEqual([
    ['web-0/1', 5000],
    ['web-1/1', undefined],
    ['web-0/1', undefined],
    ['web-1/1', undefined],
  ]);
});
