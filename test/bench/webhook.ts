// One-event webhooks on apps of three sizes, and a bare put, taking turns so that all meet the same
// noise.
import { randomBytes } from 'node:crypto';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { median, openRig, TABLE } from './rig.ts';
import { Rm } from './rm.ts';

/** Each is three webhooks: a container crashes, its replacement is granted, and it starts. */
const CYCLES = 1000;

/** Until the commits of the app's start have been trimmed, so that they are not charged to events. */
const WARM_UP_CYCLES = 1000;

/** Long enough that no instance is short-lived, no host is blacklisted and commits age into trimming. */
const CYCLE_MS = 10 * 60_000;

/** About that of a one-event commit. */
const BARE_ITEM_BYTES = 600;

export async function webhook() {
  const sides = [];
  for (const instances of [100, 10_000, 50_000]) {
    const rig = await openRig();
    const rm = await Rm.start(rig, 'app', instances);
    sides.push({ instances, rig, rm, times: [], cpuMs: 0, writes: 0, reads: 0, deletes: 0 });
  }

  const putTimes = [];
  for (let cycle = -WARM_UP_CYCLES; cycle < CYCLES; cycle++) {
    for (const side of sides) {
      const { times, ...cost } = await playCycle(side);
      if (cycle < 0) continue;
      side.times.push(...times);
      for (const unit of ['cpuMs', 'writes', 'reads', 'deletes']) side[unit] += cost[unit];
    }
    // Three in a row, as the webhooks are.
    for (let put = 0; put < 3; put++) {
      const time = await barePut(sides.at(-1).rig.client, `${cycle} ${put}`);
      if (cycle >= 0) putTimes.push(time);
    }
  }
  for (const { rig } of sides) await rig.close();

  const [small, medium, large] = sides.map(summary);
  const barePutMs = median(putTimes);
  return {
    details: { small, medium, large, barePutMs },
    figures: [
      [
        'One-event webhook, 50,000 instances against 100: median time',
        large.medianMs / small.medianMs,
        1.5,
      ],
      ['The same, mean time', large.meanMs / small.meanMs, 1.5],
      ['At 50,000, against a bare conditional put: median time', large.medianMs / barePutMs, 4],
      ['Write units an event at 10,000 instances, upkeep included', medium.writeUnitsPerEvent, 5],
      ['The same at 100', small.writeUnitsPerEvent, 5],
    ],
  };
}

async function playCycle({ rig, rm }) {
  const times = [];
  const cpuBefore = process.cpuUsage();
  rig.time.now += CYCLE_MS;
  const cost = await rig.cost(async () => {
    await rig.api('POST', '/v1/ticks');
    for (rm.crash(); rm.pending.length > 0;) {
      await rm.post(1);
      times.push(rig.replyTimes.pop());
      await rig.finishBackground();
    }
  });
  const { user, system } = process.cpuUsage(cpuBefore);
  return { times, cpuMs: (user + system) / 1000, ...cost };
}

async function barePut(client, key) {
  const Item = { pk: { S: 'bare' }, sk: { S: key }, data: { B: randomBytes(BARE_ITEM_BYTES) } };
  const ConditionExpression = 'attribute_not_exists(pk)';
  const began = performance.now();
  await client.send(new PutItemCommand({ TableName: TABLE, Item, ConditionExpression }));
  return performance.now() - began;
}

function summary({ instances, times, cpuMs, writes, reads, deletes }) {
  const events = times.length;
  return {
    instances,
    events,
    medianMs: median(times),
    meanMs: times.reduce((sum, time) => sum + time) / events,
    cpuMsPerEvent: cpuMs / events,
    writeUnitsPerEvent: writes / events,
    readUnitsPerEvent: reads / events,
    deletes,
  };
}
