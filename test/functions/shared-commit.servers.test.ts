import { expect, test } from 'vitest';
import { createApp } from '../../functions/app.ts';
import { destroy } from '../../lib/state/steps/lifecycle.ts';
import { create, end } from '../store/steps.ts';
import { worlds } from '../store/world.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { BEARER } from './api.ts';

const newWorld = worlds();

test('a PUT is answered even if its commit goes on to destroy the app', async () => {
  const store = newWorld().store();
  await create(store);
  await end(store, 'shop');
  const update = store.update.bind(store);
  store.update = (name, step) =>
    update(name, (draft) => {
      const outcome = step(draft);
      destroy(draft);
      return outcome;
    });
  const app = createApp({ store: () => store, token: TOKEN, webhookSecret: SECRET, report() {} });
  const body = JSON.stringify({ roles: { web: { command: 'new' } } });
  const reply = await app.request('/v1/apps/shop', { method: 'PUT', headers: BEARER, body });
  expect([reply.status, (await reply.json()).revision]).toEqual([200, 2]);
  expect((await store.read('shop')).exists).toBe(false);
});

test('nor does it get the status of a later app of that name', async () => {
  const store = newWorld().store();
  await create(store);
  await end(store, 'shop');
  const { run } = (await store.read('shop')).app;
  const update = store.update.bind(store);
  // As when the rest of a large step's review meets what others have done meanwhile.
  store.update = async (name, step) => {
    store.update = update;
    const { result } = await update(name, step);
    await update(name, (draft) => ({ result: destroy(draft) }));
    await create(store);
    return { result, state: await store.read(name) };
  };
  const app = createApp({ store: () => store, token: TOKEN, webhookSecret: SECRET, report() {} });
  const body = JSON.stringify({ roles: { web: { command: 'new' } } });
  const reply = await app.request('/v1/apps/shop', { method: 'PUT', headers: BEARER, body });
  expect(await reply.json()).toMatchObject({ run, revision: 2 });
});
