// One-event webhooks on apps of three sizes, and a bare put, taking turns so that all meet the same
// noise.
import { randomBytes } from 'node:crypto';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { medians, openRig, TABLE } from './rig.ts';
import { Rm } from './rm.ts';
import { timed } from './usage.ts';

/** Each is three webhooks: a container crashes, its replacement is granted, and it starts. */
const CYCLES = 1000;
const EVENTS = ['completed', 'allocated', 'started'];

/** Until the commits of the app's start have been trimmed, so that they are not charged to events. */
const WARM_UP_CYCLES = 1000;

/** The largest app is there for its times. Its upkeep comes too seldom for so short a run to price. */
const LARGE_WARM_UP_CYCLES = 50;

/** Long enough that no instance is short-lived, no host is blacklisted and commits age into trimming. */
const CYCLE_MS = 10 * 60_000;

/** About that of a one-event commit. */
const BARE_ITEM_BYTES = 600;

export async function webhook() {
  const sides = [
    await openSide(100, WARM_UP_CYCLES),
    await openSide(10_000, WARM_UP_CYCLES),
    await openSide(50_000, LARGE_WARM_UP_CYCLES),
  ];
  const puts = [];
  for (let cycle = -WARM_UP_CYCLES; cycle < CYCLES; cycle++) {
    for (const side of sides.filter(({ warmUp }) => cycle >= -warmUp)) {
      const played = await playCycle(side);
      if (cycle >= 0) side.cycles.push(played);
    }
    if (cycle < -LARGE_WARM_UP_CYCLES) continue;
    // Three in a row, as the webhooks are.
    for (const event of EVENTS) {
      const took = await barePut(sides.at(-1).rig.client, `${cycle} ${event}`);
      if (cycle >= 0) puts.push(took);
    }
  }
  for (const { rig } of sides) await rig.close();

  const [small, medium, large] = sides.map(summary);
  const put = medians(puts);
  return {
    details: { small, medium, large, barePut: put },
    figures: [
      [
        'One-event webhook, 50,000 instances against 100: median time',
        large.median.ms / small.median.ms,
        1.5,
      ],
      ['The same, mean time', large.meanMs / small.meanMs, 1.5],
      ['At 50,000, against a bare conditional put: median time', large.median.ms / put.ms, 4],
      ['The same, median CPU time', large.median.cpuMs / put.cpuMs, 4],
      ['Write units an event at 10,000 instances, upkeep included', medium.perEvent.writes, 5],
      ['The same at 100', small.perEvent.writes, 5],
    ],
  };
}

async function openSide(instances, warmUp) {
  const rig = await openRig();
  return { instances, warmUp, rig, rm: await Rm.start(rig, 'app', instances), cycles: [] };
}

async function playCycle({ rig, rm }) {
  const replies = [];
  const play = async () => {
    await rig.api('POST', '/v1/ticks');
    for (rm.crash(); rm.pending.length > 0;) {
      await rm.post(1);
      replies.push(rig.lastReply());
      // It is charged to this event, and would otherwise be timed with the next.
      await rig.finishBackground();
    }
  };
  rig.time.now += CYCLE_MS;
  const [cost, { cpuMs }] = await timed(() => rig.cost(play));
  return { replies, cpuMs, ...cost };
}

async function barePut(client, key) {
  const Item = { pk: { S: 'bare' }, sk: { S: key }, data: { B: randomBytes(BARE_ITEM_BYTES) } };
  const input = { TableName: TABLE, Item, ConditionExpression: 'attribute_not_exists(pk)' };
  const [, took] = await timed(() => client.send(new PutItemCommand(input)));
  return took;
}

function summary({ instances, cycles }) {
  const replies = cycles.flatMap((cycle) => cycle.replies);
  const perEvent = (all, name) => all.reduce((sum, each) => sum + each[name], 0) / replies.length;
  const medianMsAt = (index) => medians(cycles.map((cycle) => cycle.replies[index])).ms;
  return {
    instances,
    median: medians(replies),
    meanMs: perEvent(replies, 'ms'),
    medianMsByEvent: Object.fromEntries(EVENTS.map((event, index) => [event, medianMsAt(index)])),
    perEvent: Object.fromEntries(
      ['cpuMs', 'writes', 'reads', 'deletes'].map((name) => [name, perEvent(cycles, name)]),
    ),
  };
}
