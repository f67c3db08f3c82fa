// What is particular to the DynamoDB back end: its SDK, its batches and its reads.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { poll } from '../../../functions/services/poll.ts';
import { DynamoDbBackend } from '../../../lib/store/backends/dynamodb.ts';
import { runTicks } from '../../../lib/store/wake-ups/wake-ups.ts';
import { clientFor } from '../../support/dynamo.ts';
import { onDynalite } from '../backends.ts';
import { startLossyProxy } from '../proxy.ts';
import { create, createIdle, enter } from '../steps.ts';
import { isWrite } from '../wire.ts';
import { listed, UNAVAILABLE, worlds } from '../world.ts';

const newWorld = worlds(onDynalite);
const cluster = 'default';

const storeOn = (world, client, options = {}) =>
  world.store({ backend: new DynamoDbBackend(client, world.table, world.clock), ...options });

async function shop() {
  const world = newWorld();
  await createIdle(world.store(), 'shop');
  await world.settle();
  return world;
}

test.each([
  ['cuts every connection', (socket) => socket.destroy()],
  ['never answers', (socket) => socket.resume()],
])('every call is unavailable if the server %s', async (_, onConnection) => {
  const server = createServer((socket) => onConnection(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = clientFor(`http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    client.destroy();
    server.close();
  });
  const world = newWorld();
  const store = storeOn(world, client, { report: () => {} });
  const calls = [
    store.read('shop'),
    create(store),
    runTicks(store),
    listed(store),
    poll(store, { cluster, waitMs: 20_000 }),
  ];
  const outcomes = await Promise.all(calls.map((call) => call.catch((error) => error)));
  expect(outcomes).toMatchObject(calls.map(() => UNAVAILABLE));
});

test('a call ends even if the SDK ignores its signal', async () => {
  const store = storeOn(newWorld(), { send: () => new Promise(() => {}) });
  await expect(store.read('shop')).rejects.toThrow('it did not answer in time');
});

test("rule 6: the SDK's own resend after a dropped reply counts once", async () => {
  const world = await shop();
  const proxy = await startLossyProxy(world.endpoint);
  const client = clientFor(proxy.endpoint);
  const store = storeOn(world, client);
  const calls = await store.wire.during(() => enter(store, 'a')).finally(() => client.destroy());
  expect([calls.filter(isWrite).length, proxy.puts()]).toEqual([1, 2]);
  expect(await world.ledger()).toEqual(['a']);
});

test('deletions that a throttled batch puts off are sent again', async () => {
  const world = await shop();
  let batches = 0;
  const send = async (command) => {
    const { RequestItems } = command.input;
    const putOff = RequestItems && ++batches === 1;
    return putOff ? { UnprocessedItems: RequestItems } : world.client.send(command);
  };
  await world.compact({}, storeOn(world, { send }));
  expect([batches, await world.versions()]).toEqual([2, []]);
});

test('every read is strongly consistent', async () => {
  const world = await shop();
  const reads = new Set();
  const send = (command) => {
    reads.add(`${command.constructor.name} ${command.input.ConsistentRead}`);
    return world.client.send(command);
  };
  await storeOn(world, { send }).read('shop');
  expect([...reads]).toEqual(['GetItemCommand true', 'QueryCommand true']);
});
