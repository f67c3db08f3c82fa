import { describe, expect, it } from 'vitest';
import { needPrograms } from '../support/prerequisite.ts';
import { goingBack } from './went-back.ts';
import { box, json, launches, livingNames, SLEEPER } from './workers.ts';

needPrograms('flock');

describe('a store that goes back, on the local driver', () => goingBack(() => ['--hosts', '3']));

it('refuses a local driver on another data folder while the first is alive', async () => {
  const { client } = await box.serve(['--driver', 'none']);
  const first = box.start(['sidecar', '--data', 'one']);
  await client.apply({ name: 'app', roles: { web: { command: SLEEPER } } });
  await json('wait', 'app');

  const second = await box.herdwick('sidecar', '--data', 'two');
  expect([second.code, second.stderr]).toEqual([4, expect.stringMatching(/--data \S+\/one\b/)]);
  await client.flex('app', { roles: { web: 2 } });
  await expect.poll(livingNames).toEqual(['web-0', 'web-1']);
  expect([first.code, launches().length]).toEqual([undefined, 2]);

  await client.stop('app');
  await json('wait', 'app', '--for', 'ended');
  first.child.kill('SIGKILL');
  box.start(['sidecar', '--data', 'two']);
  await client.start('app');
  await expect.poll(livingNames).toEqual(['web-0', 'web-1']);
});
