import { expect, test } from 'vitest';
import { readInstallation } from '../../functions/services/installation.ts';
import { poll } from '../../functions/services/poll.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import { noteRm } from '../../lib/store/sidecars/liveness.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { HOUR, MINUTE } from '../store/clock.ts';
import { create, end, post, range, remove, resize } from '../store/steps.ts';
import { isWrite, throttle } from '../store/wire.ts';
import { worlds } from '../store/world.ts';
import { BEARER, grant } from './api.ts';
import { appOn, scrape } from './scrape.ts';

const newWorld = worlds();
const WEB = '{app="shop",role="web"}';

test('the figures follow an app through a failure, a wait and its end', async () => {
  const world = newWorld();
  const store = world.store();
  const { state } = await create(store, 'shop', { instances: 3 });
  const grants = commandsAfter(state, undefined).commands.map((request) => grant(request));
  const [good, bad] = grants.map(({ container }) => ({ container }));
  await post(store, 'shop', [grants[0], grants[1], { type: 'started', ...good }]);
  world.clock.advance(MINUTE);
  await post(store, 'shop', [{ type: 'completed', ...bad, exitCode: 1 }]);
  world.clock.advance(MINUTE);

  expect(await scrape(world.store())).toMatchObject({
    'app_state{app="shop",cluster="default",state="running"}': 1,
    // That of web-2, although web-1 has since asked again.
    'app_oldest_wait_seconds{app="shop"}': 120,
    [`role_desired_instances${WEB}`]: 3,
    [`role_ready_instances${WEB}`]: 1,
    [`role_recent_failures${WEB}`]: 1,
    [`role_failed_containers_total${WEB}`]: 1,
    'role_waiting_instances{app="shop",role="web",reason="placed"}': 1,
    'role_waiting_instances{app="shop",role="web",reason="capacity"}': 1,
    'app_timer_overdue_seconds{app="shop"}': expect.closeTo(30, 1),
    'cluster_live_apps{cluster="default"}': 1,
    'cluster_rm_age_seconds{cluster="default"}': Infinity,
    tick_age_seconds: Infinity,
  });

  world.clock.advance(7 * HOUR);
  await runTicks(store);
  expect(await scrape(store)).toMatchObject({
    [`role_recent_failures${WEB}`]: 0,
    [`role_failed_containers_total${WEB}`]: 1,
    'app_timer_overdue_seconds{app="shop"}': 0,
    tick_age_seconds: 0,
  });

  await end(store, 'shop');
  const ended = await scrape(store);
  expect(ended).toMatchObject({
    'app_oldest_wait_seconds{app="shop"}': 0,
    'cluster_live_apps{cluster="default"}': 0,
  });
  expect(Object.keys(ended).join()).not.toContain('role_');
  await remove(store, 'shop');
  expect(Object.keys(await scrape(store)).join()).not.toContain('shop');
});

test('a scrape writes nothing, and takes two reads an app whatever its size', async () => {
  const world = newWorld();
  const store = world.store();
  await create(store, 'large', { instances: 300 });
  for (const index of range(9)) await create(store, `app${index}`);
  await world.settle();
  const warm = await store.wire.during(() => scrape(store));
  const fresh = world.store();
  const cold = await fresh.wire.during(() => scrape(fresh));
  expect([warm.length, cold.length, [...warm, ...cold].filter(isWrite)]).toEqual([23, 33, []]);

  const before = Object.keys(await scrape(store));
  await resize(store, 'large', 1);
  expect(Object.keys(await scrape(store))).toEqual(before);
});

test('an app that is damaged or throttled is named, and spoils no other', async () => {
  const world = newWorld();
  for (const app of ['damaged', 'shop', 'throttled']) await create(world.store(), app);
  await world.reformat('log#damaged');
  const store = world.store();
  store.wire.always(/#throttled/, throttle);
  expect(await scrape(store)).toMatchObject({
    'app_readable{app="damaged"}': 0,
    'app_readable{app="throttled"}': 0,
    'app_readable{app="shop"}': 1,
    [`role_desired_instances${WEB}`]: 0,
  });
  expect(world.reported.splice(0)).toHaveLength(2);
});

test('a store that fails half-way gives 503, and is not asked for every app', async () => {
  const world = newWorld();
  const store = world.store();
  for (const index of range(20)) await create(store, `app${index}`);
  await world.settle();
  store.wire.always(/Query log#/, throttle);
  store.wire.calls = [];
  expect((await appOn(store).request('/metrics', { headers: BEARER })).status).toBe(503);
  expect(store.wire.calls.length).toBeLessThan(15);
  world.reported.splice(0);
});

test('apps that are hidden or past the limit are not read', async () => {
  const world = newWorld();
  const store = world.store();
  for (const app of ['a', 'b', 'c', 'theirs']) {
    await create(store, app, { cluster: `of-${app}` });
    await noteRm(store, `of-${app}`);
  }
  store.wire.calls = [];
  const installation = await readInstallation(store, { sees: (app) => app !== 'theirs' }, 2);
  expect(installation).toMatchObject({ apps: [{ name: 'a' }, { name: 'b' }], omittedApps: 1 });
  expect(JSON.stringify([installation, store.wire.calls])).not.toMatch(/theirs|#c"/);
});

test('a named token gets its own apps and their clusters, and no token gets nothing', async () => {
  const store = newWorld().store();
  await create(store, 'shop');
  await create(store, 'theirs', { cluster: 'their-cluster' });
  await noteRm(store, 'their-cluster');
  const app = appOn(store);
  const body = JSON.stringify({ name: 'scraper', access: 'read', apps: ['sh*'] });
  const made = await app.request('/v1/tokens', { method: 'POST', headers: BEARER, body });
  const headers = { authorization: `Bearer ${(await made.json()).token}` };
  for (const path of ['/metrics', '/v1/health']) {
    const text = await (await app.request(path, { headers })).text();
    expect(text).toContain('"default"');
    expect(text).not.toMatch(/theirs|their-cluster/);
    expect((await app.request(path)).status).toBe(401);
  }
});

test("an RM's name for its cluster stays one label", async () => {
  const store = newWorld().store();
  await noteRm(store, 'a"} 1\n\\');
  expect(await scrape(store)).toHaveProperty(['cluster_live_apps{cluster="a\\"} 1\\n\\\\"}'], 0);
});

// The worst case: an instance first looks just before a write is due, and then waits out its minute.
test.each([
  ['an idle sidecar', 25_000, 'cluster_rm_age_seconds{cluster="default"}', 40],
  ['an idle serve', 30_000, 'tick_age_seconds', 150],
  ['a schedule', 59_900, 'tick_age_seconds', 180],
])('%s stays under the alerts, on instances that come and go', async (_, everyMs, series, most) => {
  const world = newWorld();
  const call = (store) =>
    series === 'tick_age_seconds' ? runTicks(store) : poll(store, { cluster: 'default' });
  const ages = [];
  let store;
  for (let calls = 0; calls < 16; calls++) {
    if (calls % 7 === 0 || calls === 1) store = world.store();
    await call(store);
    world.clock.advance(everyMs);
    ages.push((await scrape(store))[series]);
  }
  expect(Math.max(...ages)).toBeGreaterThanOrEqual(everyMs / 1000);
  expect(Math.max(...ages)).toBeLessThanOrEqual(most);
});
