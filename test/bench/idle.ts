// What reads, ticks and polls cost while nothing happens.
import { openRig } from './rig.ts';
import { Rm } from './rm.ts';

const COUNTS = [10, 1000];
const REPEATS = 20;

export async function idle() {
  const rig = await openRig();
  const details = {};
  let apps = 0;
  for (const count of COUNTS) {
    // A lifetime gives each a timer in the future, which is the harder case for a tick.
    while (apps < count) await Rm.start(rig, `app-${apps++}`, 1, { lifetime: '30d' });
    const each = async (call) => {
      // The first call of a minute also writes a liveness item.
      await call();
      const { writes, reads } = await rig.cost(async () => {
        for (let i = 0; i < REPEATS; i++) await call();
      });
      return { writeUnits: writes / REPEATS, readUnits: reads / REPEATS };
    };
    details[count] = {
      status: await each(() => rig.api('GET', '/v1/apps/app-0')),
      tick: await each(() => rig.api('POST', '/v1/ticks')),
      poll: await each(() => rig.webhook('poll', { cluster: 'default' })),
    };
  }
  await rig.close();

  const [few, many] = COUNTS.map((count) => details[count]);
  return {
    details,
    figures: [
      ['Write units of a status read', many.status.writeUnits, 0],
      ['Write units of a tick with nothing due', many.tick.writeUnits, 0],
      [
        'Read units of a tick, 1,000 idle apps against 10',
        many.tick.readUnits / few.tick.readUnits,
        1,
      ],
    ],
  };
}
