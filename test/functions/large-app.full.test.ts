import { expect, test } from 'vitest';
import { ok } from './api.ts';
import { onEachPlatform } from './platforms.ts';

const INSTANCES = 50_000;

onEachPlatform((api) => {
  test('an app of 50,000 instances is accepted, listed and requested whole', async () => {
    const app = await api.create({ web: { instances: INSTANCES } });
    const requestedAfterTick = async () => {
      await ok(api.call('POST', '/v1/ticks'));
      return (await app.get()).roles.web.requested;
    };
    await expect.poll(requestedAfterTick, { timeout: 600_000 }).toBe(INSTANCES);

    const listed = (await app.pages('instances', 'limit=10000')).flat();
    expect(new Set(listed.map(({ name }) => name)).size).toBe(INSTANCES);

    const requested = new Set();
    for (let page; page?.more !== false;) {
      page = await app.tell();
      for (const { instance } of page.commands) requested.add(instance);
    }
    expect(requested.size).toBe(INSTANCES);
  });
});
