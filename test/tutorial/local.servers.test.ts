import { expect, test } from 'vitest';
import { follow, LOCAL_STEPS } from './reader.ts';

test('the tutorial goes as written, from init through a crash, a flex and an update to a rollback', async () => {
  expect(LOCAL_STEPS.map(({ commands }) => commands).join('')).toMatch(
    /herdwick init.*kill -9.*herdwick flex.*herdwick apply.*herdwick rollback/s,
  );
  await follow(LOCAL_STEPS);
}, 600_000);
