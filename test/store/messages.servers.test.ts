import { expect, test } from 'vitest';
import { awaitSettled } from '../../functions/services/messages.ts';
import { send } from '../../lib/state/steps/messages.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import { messagePage } from '../../lib/state/views/messages.ts';
import { create, post } from './steps.ts';
import { worlds } from './world.ts';

const newWorld = worlds();

async function waitOnMessage() {
  const world = newWorld();
  const store = world.store();
  const { state } = await create(store, 'shop', { instances: 1 });
  const [request] = commandsAfter(state, undefined).commands;
  await post(store, 'shop', [
    { ...request, type: 'allocated', container: 'c', host: 'a', ports: {} },
  ]);
  const { result } = await store.update(
    'shop',
    send('shop', { name: 'ping', options: {}, timeoutMs: 5_000 }),
  );
  const { id } = result;
  world.clock.held = true;
  const settled = awaitSettled(store, 'shop', id, { waitMs: 20_000 });
  await world.asleep();
  return { world, id, page: settled.then((state) => messagePage(state, id, { limit: 1 })) };
}

test('a wait ends with an answer that another store took', async () => {
  const { world, id, page } = await waitOnMessage();
  await post(world.store(), 'shop', [{ type: 'answered', message: id, container: 'c' }]);
  world.clock.advance(1_000);
  expect(await page).toMatchObject({ pending: 0, succeeded: 1 });
});

test('a wait ends at the deadline, though nothing runs ticks', async () => {
  const { world, page } = await waitOnMessage();
  world.clock.advance(5_000);
  expect(await page).toMatchObject({ pending: 0, failed: 1 });
});
