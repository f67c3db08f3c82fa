// Upkeep's deletions through the real SDK and dynalite, behind a model of a partition's allowance.
import { expect, test } from 'vitest';
import { sortable } from '../../lib/state/model/names.ts';
import { DynamoDbBackend } from '../../lib/store/backends/dynamodb.ts';
import { writeUnits } from '../../lib/store/log/codec.ts';
import { deleteOlderSnapshots } from '../../lib/store/log/snapshots.ts';
import { Table } from '../../lib/store/table.ts';
import { onDynalite } from './backends.ts';
import { createIdle, enter } from './steps.ts';
import { refuse } from './wire.ts';
import { UNAVAILABLE, worlds } from './world.ts';

const newWorld = worlds(onDynalite);

/** A partition that takes a unit a millisecond, and saves up one second of them. */
function partitionOf(world, units, { most = 25 } = {}) {
  const partition = { putOff: 0, least: 1000 };
  let [allowance, at] = [1000, world.clock.now()];
  async function send(command) {
    const requests = command.input.RequestItems?.[world.table];
    if (!requests) return world.client.send(command);
    allowance = Math.min(1000, allowance + world.clock.now() - at);
    at = world.clock.now();
    const taken = requests
      .slice(0, most)
      .filter(() => units <= allowance && (allowance -= units) >= 0);
    const rest = requests.filter((request) => !taken.includes(request));
    partition.putOff += rest.length;
    partition.least = Math.min(partition.least, allowance);
    if (taken.length === 0) {
      throw Object.assign(new Error(), { name: 'ProvisionedThroughputExceededException' });
    }
    await world.client.send(new command.constructor({ RequestItems: { [world.table]: taken } }));
    return { UnprocessedItems: rest.length > 0 ? { [world.table]: rest } : {} };
  }
  const backend = new DynamoDbBackend({ send }, world.table, world.clock);
  return Object.assign(partition, { backend, table: new Table(backend) });
}

async function chunks(world, count, bytes) {
  const data = new Uint8Array(bytes);
  for (let n = 0; n < count; n++) {
    await new Table(world.backend).put({ pk: 'snapshot#shop', sk: `${sortable(1)}#id#${n}`, data });
  }
  return writeUnits(data);
}

test.each([
  [18, 350 * 1024],
  [150, 20 * 1024],
])('%i items of %i bytes go unthrottled, and leave room for puts', async (count, bytes) => {
  const world = newWorld();
  const units = await chunks(world, count, bytes);
  const partition = partitionOf(world, units);
  await deleteOlderSnapshots(partition.table, 'shop', { version: 2 });
  expect([partition.putOff, await world.items('snapshot#')]).toEqual([0, []]);
  expect(partition.least).toBeGreaterThan(500);
});

test('a batch goes on for as long as it makes progress, and no longer', async () => {
  const world = newWorld();
  await chunks(world, 25, 1);
  const deleteAll = (most) =>
    deleteOlderSnapshots(partitionOf(world, 1, { most }).table, 'shop', { version: 2 });
  await expect(deleteAll(0)).rejects.toThrow('it kept putting off deletions');
  await deleteAll(1);
  expect(await world.items('snapshot#')).toEqual([]);
});

test("the log is trimmed, by its commits' units, though old snapshots cannot be deleted", async () => {
  const world = newWorld();
  const store = world.store();
  await createIdle(store, 'shop');
  await world.snapshot();
  await enter(store, 'a');
  await world.settle();
  const units = (await world.items('log#')).map(({ data }) => writeUnits(data));
  store.wire.on(/BatchWriteItem snapshot#/, refuse);
  await expect(world.compact({}, store)).rejects.toMatchObject(UNAVAILABLE);
  expect(await world.versions()).toEqual([]);
  expect(store.wire.calls.at(-1).args[1]).toEqual(units);
});
