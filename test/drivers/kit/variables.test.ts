import { expect, test } from 'vitest';
import { launchEnvironment } from '../../../lib/drivers/kit/shipping/variables.ts';

const read = (name: string) => `value of ${name}`;

test('a secret wins over a variable of its name, and stays out of what may be written down', () => {
  const launch = {
    container: 'c1',
    env: { KEY: 'plain', PATH: '/x:' },
    extend: { KEY: ['', ''], PATH: ['/x:', ''] },
    secrets: { KEY: 'db' },
  };
  const plain = { ...launch.env, HERDWICK_CONTAINER: 'c1', HERDWICK_DATA: '/data' };
  expect(launchEnvironment(launch, '/data', read)).toEqual({
    env: { ...plain, KEY: 'value of db' },
    plain,
    secretEnv: { KEY: 'value of db' },
    extend: { PATH: ['/x:', ''] },
  });
});

test('a launch with no data folder gets no variable for one', () => {
  const { env } = launchEnvironment({ container: 'c1', env: {} }, undefined, read);
  expect(env).toStrictEqual({ HERDWICK_CONTAINER: 'c1' });
});
