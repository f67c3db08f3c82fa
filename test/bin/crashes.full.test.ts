import { expect, it } from 'vitest';
import { box, json, launches, living, livingNames, SLEEPER } from './workers.ts';

const names = (count) => Array.from({ length: count }, (_, index) => `web-${index}`).sort();

it('doubles and restarts nothing when serve is killed at any point of a scale-up', async () => {
  let server = await box.serve(['--hosts', '4']);
  await server.client.apply({ name: 'app', roles: { web: { command: SLEEPER, instances: 0 } } });
  let size = 0;
  // Each round is cut after another number of launches, from none to all.
  for (const cut of [0, 1, 2, 4, 6, 9, 12, 15, 19, 20]) {
    await server.client.flex('app', { roles: { web: '+20' } });
    await expect.poll(() => launches().length, { interval: 1 }).toBeGreaterThanOrEqual(size + cut);
    server.child.kill('SIGKILL');
    await server.ended;
    size += 20;
    server = await box.serve(['--hosts', '4']);
    await json('wait', 'app');
    await expect.poll(livingNames).toEqual(names(size));
    expect(launches()).toHaveLength(size);
  }

  await server.client.stop('app');
  server.child.kill('SIGKILL');
  await server.ended;
  await box.serve(['--hosts', '4']);
  expect((await json('wait', 'app', '--for', 'ended')).roles.web.failed).toBe(0);
  expect(living()).toEqual([]);
});
