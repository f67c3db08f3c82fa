import { expect, test } from 'vitest';
import { poll } from '../../functions/services/poll.ts';
import { nextEpoch } from '../../lib/store/sidecars/epochs.ts';
import { callSidecar, storeAnswer } from '../../lib/store/sidecars/relay.ts';
import { worlds } from './world.ts';

const newWorld = worlds();
const cluster = 'default';
const STALE = { kind: 'stale-epoch' };

test('a poll is refused once any store has issued a higher epoch for its cluster', async () => {
  const world = newWorld();
  const store = world.store();
  const epoch = await nextEpoch(store, cluster);
  for (let i = 0; i < 2; i++) await nextEpoch(store, 'other');
  expect(await poll(store, { cluster, epoch })).toEqual({ apps: [] });
  await nextEpoch(world.store(), cluster);
  await expect(poll(store, { cluster, epoch })).rejects.toMatchObject(STALE);
  expect(await poll(store, { cluster })).toEqual({ apps: [] });
});

test('issuing an epoch ends the polls that the same store holds', async () => {
  const world = newWorld();
  const store = world.store({ exclusive: true });
  const epoch = await nextEpoch(store, cluster);
  world.clock.held = true;
  const polled = poll(store, { cluster, epoch, waitMs: 20_000 }).catch((error) => error);
  await world.asleep();
  await nextEpoch(store, cluster);
  await world.asleep(0);
  expect(await polled).toMatchObject(STALE);
});

test('a held poll leaves a request for logs to the RM that has replaced its own', async () => {
  const world = newWorld();
  const [old, other] = [world.store(), world.store()];
  const first = await nextEpoch(other, cluster);
  world.clock.held = true;
  const polled = poll(old, { cluster, epoch: first, waitMs: 20_000 }).catch((error) => error);
  await world.asleep();
  const epoch = await nextEpoch(other, cluster);
  const relayed = callSidecar(other, cluster, 'logs', {
    app: 'a',
    run: 'r',
    reads: [],
    tailBytes: 1,
    waitMs: 0,
  });
  await world.asleep(2);
  world.clock.advance(old.recheckMs);
  expect(await polled).toMatchObject(STALE);

  const { logs } = await poll(other, { cluster, epoch });
  await storeAnswer(other, 'logs', { id: logs[0].id, chunks: [] });
  expect((await relayed).chunks).toEqual([]);
});
