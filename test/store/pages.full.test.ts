// Limits that take hundreds of commits to reach.
import { expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { TRIM_PAGE } from '../../lib/store/limits.ts';
import { appsAfter } from '../../lib/store/wake-ups/wake-ups.ts';
import { onDynalite } from './backends.ts';
import { create, range } from './steps.ts';
import { worlds } from './world.ts';

const newWorld = worlds(onDynalite);
const cluster = 'default';

test('many apps come in pages, and a page reads only its own markers', async () => {
  const store = newWorld().store();
  const all = range(205).map((i) => `app-${i.padStart(3, '0')}`);
  for (const app of all) await create(store, app);
  for (const call of [{ cluster }, { cluster, all: true }]) {
    const first = await poll(store, call);
    const second = await poll(store, { ...call, after: first.next });
    expect([first.apps.length, second.next]).toEqual([200, undefined]);
    expect([...first.apps, ...second.apps].map(({ app }) => app)).toEqual(all);
  }
  const calls = await store.wire.during(() => appsAfter(store).next());
  expect(calls.filter(({ pk }) => pk === 'apps').map(({ args: [, , limit] }) => limit)).toEqual([
    200,
  ]);
});

test('a trim goes on past its first page', async () => {
  const world = newWorld();
  const store = world.store();
  await create(store);
  for (let i = 0; i < TRIM_PAGE; i++) await store.fill('shop');
  await world.settle();
  await world.compact();
  expect(await world.versions()).toEqual([]);
  expect(await world.head()).toMatchObject({ floor: TRIM_PAGE + 1 });
});
