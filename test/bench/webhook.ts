// One-event webhooks on a small and a large app, taking turns so that both meet the same noise.
import { median, openRig } from './rig.ts';
import { Rm } from './rm.ts';

const SIZES = [100, 10_000];

/** Each is three webhooks: a container crashes, its replacement is granted, and it starts. */
const CYCLES = 1000;

/** Until the commits of the app's start have been trimmed, so that they are not charged to events. */
const WARM_UP_CYCLES = 1000;

/** Long enough that no instance is short-lived, no host is blacklisted and commits age into trimming. */
const CYCLE_MS = 10 * 60_000;

export async function webhook() {
  const sides = [];
  for (const instances of SIZES) {
    const rig = await openRig();
    sides.push({
      instances,
      rig,
      rm: await Rm.start(rig, 'app', instances),
      times: [],
      writes: 0,
      reads: 0,
      deletes: 0,
    });
  }

  for (let cycle = -WARM_UP_CYCLES; cycle < CYCLES; cycle++) {
    for (const side of sides) {
      const { rig, rm } = side;
      const times = [];
      rig.time.now += CYCLE_MS;
      const cost = await rig.cost(async () => {
        await rig.api('POST', '/v1/ticks');
        for (rm.crash(); rm.pending.length > 0;) {
          const began = performance.now();
          await rm.post(1);
          times.push(performance.now() - began);
        }
      });
      if (cycle < 0) continue;
      side.times.push(...times);
      for (const unit of ['writes', 'reads', 'deletes']) side[unit] += cost[unit];
    }
  }

  const [small, large] = sides.map(({ instances, times, writes, reads, deletes }) => ({
    instances,
    events: times.length,
    medianMs: median(times),
    meanMs: times.reduce((sum, time) => sum + time) / times.length,
    writeUnitsPerEvent: writes / times.length,
    readUnitsPerEvent: reads / times.length,
    deletes,
  }));
  for (const { rig } of sides) await rig.close();
  return {
    details: { small, large },
    figures: [
      [
        'One-event webhook, 10,000 instances against 100: median time',
        large.medianMs / small.medianMs,
        1.5,
      ],
      ['The same, mean time', large.meanMs / small.meanMs, 1.5],
      ['Write units an event at 10,000 instances, upkeep included', large.writeUnitsPerEvent, 5],
      ['The same at 100', small.writeUnitsPerEvent, 5],
    ],
  };
}
