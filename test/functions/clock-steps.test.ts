// What a step of the functions' date does to the timers that are stored.
import { describe, expect, test } from 'vitest';
import { judgeHealth } from '../../lib/cli/doctor/health.ts';
import { HOUR, MINUTE } from '../store/clock.ts';
import { worlds } from '../store/world.ts';
import { SECRET } from '../support/bin.ts';
import { grant, ok, signature } from './api.ts';
import { functionsOn } from './in-process.ts';

const newWorld = worlds();
const cluster = 'default';
const DAY = 24 * HOUR;

/** Functions with a monotonic clock, as on Node.js, and a sidecar on the same machine. */
function site({ monotonic = true } = {}) {
  const world = newWorld();
  let offMs = 0;
  world.clock.elapsed = () => world.clock.now() - offMs;
  const one = functionsOn(world, {}, world.store({ neverFrozen: monotonic }));
  const hook = one.signing(SECRET, cluster);
  const poll = () => ok(hook('poll', { cluster }));
  const step = (ms) => {
    offMs += ms;
    world.clock.advance(ms);
  };
  /** Time passes, and the sidecar only polls. */
  const pass = async (ms) => {
    for (; ms > 0; ms -= 10_000) {
      await poll();
      world.clock.advance(Math.min(ms, 10_000));
    }
    await poll();
    await world.settle();
  };

  async function start(role = {}, more = {}, app = 'shop') {
    const apply = (web) =>
      ok(
        one.admin('PUT', `/v1/apps/${app}`, { ...more, roles: { web: { command: 'a', ...web } } }),
      );
    const { run } = await apply(role);
    const tell = (...events) => ok(hook('events', { app, run, events }));
    const open = async (type) => (await tell()).commands.filter((each) => each.type === type);
    const status = () => ok(one.admin('GET', `/v1/apps/${app}`));
    const self = {
      ...{ apply, tell, open, status },
      state: () => one.store.read(app),
      order: (what, body = {}) => ok(one.admin('POST', `/v1/apps/${app}/${what}`, body)),
      async launch() {
        const granted = grant((await open('request'))[0]);
        ({ container: self.container, host: self.host } = granted);
        await tell(granted, { type: 'started', container: granted.container });
      },
      end: (exitCode = 1) =>
        tell({ type: 'completed', container: self.container, cause: 'exited', exitCode }),
    };
    return self;
  }
  return { world, one, hook, poll, step, pass, start };
}

const probed = { ready: { command: 'true' } };

/** Each sets a timer of about `ms`, and gives the way to ask whether it has fired. */
const TIMERS = {
  'back-off': {
    ms: MINUTE,
    harmless: true,
    async set({ start }) {
      const app = await start({ failures: { backoff: '1m' } });
      for (let n = 0; n < 2; n++) await app.launch().then(() => app.end());
      return async () => !!(await app.state()).must('instances', 'web-0').request;
    },
  },
  escalation: {
    ms: 2 * MINUTE,
    async set({ start }) {
      const app = await start({ placement: { escalateAfter: '2m' } });
      await app.launch();
      await app.tell({ type: 'completed', container: app.container, cause: 'preempted' });
      return async () =>
        (await app.state()).must('instances', 'web-0').request.placement !== 'placed';
    },
  },
  'a lost host': {
    ms: 5 * MINUTE,
    async set({ start }) {
      const app = await start();
      await app.launch();
      await app.tell({ type: 'hosts', hosts: [{ host: app.host, usable: false }] });
      return async () => (await app.status()).roles.web.lost > 0;
    },
  },
  'ready.restartAfter': {
    ms: 2 * MINUTE,
    async set({ start }) {
      const app = await start({ ready: { command: 'true', restartAfter: '2m' } });
      await app.launch();
      return async () => !!(await app.state()).must('containers', app.container).release;
    },
  },
  'update.timeout': {
    ms: 2 * MINUTE,
    async set({ start }) {
      const role = { update: { timeout: '90s' }, stop: { grace: '30s', drain: '0s' } };
      const app = await start(role);
      await app.launch();
      await app.apply({ ...role, command: 'b' });
      await app.end(0);
      return async () => {
        const { app: record, roles } = await app.state();
        return !!(record.rolledBack ?? roles[0].roll.paused);
      };
    },
  },
  'a stop that is overdue': {
    ms: 70_000,
    async set({ start }) {
      const app = await start({ stop: { grace: '1m', drain: '0s' } });
      await app.launch();
      await app.order('stop');
      return async () => !!(await app.state()).app.ending.killing;
    },
  },
  ...Object.fromEntries(
    Object.entries({
      health: [{ ...probed, health: { minPercent: 100, for: '1m', after: '1m' } }],
      startTimeout: [probed, { startTimeout: '2m' }],
      lifetime: [{}, { lifetime: '2m' }],
    }).map(([name, spec]) => [
      name,
      {
        ms: 2 * MINUTE,
        async set({ start }) {
          const app = await start(...spec);
          await app.launch();
          return async () => !(await app.state()).active;
        },
      },
    ]),
  ),
};

describe.each(Object.entries(TIMERS))('%s', (_, { ms, set, harmless }) => {
  async function expectOnTime({ pass }, fired) {
    await pass(ms - 20_000);
    expect(await fired()).toBe(false);
    await pass(40_000);
    expect(await fired()).toBe(true);
  }

  test('set while the clock was a day ahead, wakes its app on time', async () => {
    const here = site({ monotonic: false });
    here.step(DAY);
    const fired = await set(here);
    here.step(-DAY);
    await expectOnTime(here, fired);
  });

  if (harmless) return;
  test.each([
    ['forward', [DAY]],
    ['forward and back', [DAY, -DAY]],
    ['back and forward', [-DAY, DAY]],
  ])('fires on time after a step %s', async (_, steps) => {
    const here = site();
    const fired = await set(here);
    for (const by of steps) {
      here.step(by);
      await here.pass(4_000);
    }
    await expectOnTime(here, fired);
  });
});

test('a timer that was written ahead is found behind many that were not', async () => {
  const here = site({ monotonic: false });
  for (let n = 0; n < 60; n++) await here.start({}, { lifetime: '30h' }, `app-${n}`);
  await here.poll();
  here.step(2 * DAY);
  const fired = await TIMERS['back-off'].set(here);
  here.step(-2 * DAY);
  await here.pass(3 * MINUTE + 20_000);
  expect(await fired()).toBe(true);
});

test('a server that is behind, and that no sidecar agrees with, moves no timer', async () => {
  const here = site({ monotonic: false });
  await TIMERS['a lost host'].set(here);
  here.step(-DAY);
  for (const one of [here.one, functionsOn(here.world)]) {
    await ok(one.admin('POST', '/v1/ticks'));
    await ok(one.admin('POST', '/v1/apps/shop/flex', { roles: { web: 1 } }));
  }
  here.step(DAY);
  await here.poll();
  const state = await here.one.store.read('shop');
  expect([...state.rows('hosts')][0][1].lostAt).toBe(here.world.clock.now() + 5 * MINUTE);
});

test('servers that differ by minutes rewrite nothing', async () => {
  const here = site({ monotonic: false });
  await TIMERS['a lost host'].set(here);
  const versions = await here.world.versions();
  for (const by of [-4 * MINUTE, 4 * MINUTE, -4 * MINUTE]) {
    here.step(by);
    await here.poll();
    await ok(
      here.hook('events', { app: 'shop', run: (await here.world.cold()).app.run, events: [] }),
    );
  }
  expect(await here.world.versions()).toEqual(versions);
});

test('failures that were dated ahead leave their window', async () => {
  const { step, pass, start } = site({ monotonic: false });
  const app = await start({ failures: { window: '1m' } });
  await app.launch();
  step(DAY);
  await app.end();
  step(-DAY);
  await app.launch();
  await pass(2 * MINUTE);
  await app.end();
  expect((await app.status()).roles.web.recentFailures).toBe(1);
});

test('progress is taken again after a report that came while the clocks were ahead', async () => {
  const { world, step, pass, start } = site({ monotonic: false });
  const app = await start();
  await app.launch();
  const { container } = app;
  const report = (busyMs) =>
    app.tell({ type: 'progress', container, units: 1, busyMs, at: world.clock.now() });
  step(DAY);
  await report(1);
  step(-DAY);
  await pass(MINUTE);
  await report(1);
  expect((await app.state()).must('containers', container).progress.at).toBe(world.clock.now());
});

test('an app that was destroyed while the clock was ahead is swept on time', async () => {
  const { world, one, step, poll, start } = site({ monotonic: false });
  step(DAY);
  const app = await start();
  await app.order('stop');
  await app.tell({ type: 'rm-ended', state: 'stopped' });
  await ok(one.admin('DELETE', '/v1/apps/shop'));
  step(-DAY);
  await poll();
  world.clock.advance(HOUR + MINUTE);
  await poll();
  await world.settle();
  expect(await world.items('timer#')).toEqual([]);
  expect((await world.versions()).length).toBeLessThanOrEqual(1);
});

test('status and doctor name the clock while the sidecar is refused for it', async () => {
  const { world, one, poll, start } = site();
  const app = await start();
  await poll();
  const text = JSON.stringify({ cluster });
  const call = (secret) => {
    const headers = signature(text, { secret, at: new Date(world.clock.now() + HOUR) });
    return one.send('POST', '/v1/rm/poll', { ...headers, 'herdwick-cluster': cluster }, text);
  };
  world.clock.advance(MINUTE);
  expect((await call(`whsec_${btoa('x'.repeat(32))}`)).status).toBe(401);
  expect((await app.status()).stale).toContain('has not been heard from');

  expect((await call(SECRET)).status).toBe(401);
  const words = 'is refused, as its clock is over 5 minutes';
  expect((await app.status()).stale).toContain(words);
  const health = await ok(one.admin('GET', '/v1/health'));
  expect(judgeHealth(health, health.now)).toContainEqual(
    expect.objectContaining({ result: 'failed', detail: expect.stringContaining(words) }),
  );
  await poll();
  expect((await app.status()).stale).toBeUndefined();
});

test('a refused call writes only the note of its own silent cluster, and seldom', async () => {
  const { world, one, poll, start } = site();
  await TIMERS['a lost host'].set({ start });
  const own = await ok(one.admin('POST', '/v1/webhook-secrets', { cluster: 'east' }));
  await poll();
  await world.settle();
  // Each call goes to a new instance, which remembers no earlier one.
  const refuse = async (secret, signed, named = signed) => {
    const text = JSON.stringify({ cluster: signed });
    const at = new Date(world.clock.now() - DAY);
    const headers = { ...(secret && signature(text, { secret, at })), 'herdwick-cluster': named };
    const { status } = await functionsOn(world).send('POST', '/v1/rm/poll', headers, text);
    expect(status).toBe(401);
    await world.settle();
    return structuredClone(await world.items());
  };
  const before = structuredClone(await world.items());
  expect(await refuse(SECRET, cluster)).toEqual(before);

  world.clock.advance(MINUTE);
  expect(await refuse(undefined, cluster)).toEqual(before);
  expect(await refuse(`whsec_${btoa('x'.repeat(32))}`, cluster)).toEqual(before);
  expect(await refuse(SECRET, 'unknown')).toEqual(before);
  expect(await refuse(SECRET, 'east', cluster)).toEqual(before);
  expect(await refuse(own.secret, cluster, 'east')).toEqual(before);

  const skewedAt = world.clock.now();
  const noted = before.map((item) => (item.sk === `rm#${cluster}` ? { ...item, skewedAt } : item));
  expect(await refuse(SECRET, cluster)).toEqual(noted);
  world.clock.advance(10_000);
  expect(await refuse(SECRET, cluster)).toEqual(noted);
});
