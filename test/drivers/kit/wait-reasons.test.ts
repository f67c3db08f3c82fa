import { expect, test } from 'vitest';
import { KubernetesWaitReasons } from '../../../lib/drivers/kubernetes/wait-reasons.ts';
import { NOTEWORTHY_MS } from '../../../lib/drivers/kit/wait-reasons.ts';
import { YarnWaitReasons } from '../../../lib/drivers/yarn/wait-reasons.ts';
import { handClock } from './hand-clock.ts';

/** Each gives a function that notes one look at the RM, which failed if there is a `trouble`. */
const DRIVERS = {
  Kubernetes(listener, clock) {
    const reasons = new KubernetesWaitReasons(listener, clock);
    return (trouble?: string) => reasons.update([], trouble, NOTEWORTHY_MS);
  },
  YARN(listener, clock) {
    const reasons = new YarnWaitReasons(listener, {}, clock, () => undefined);
    return (trouble?: string) =>
      trouble ? reasons.troubled(trouble) : reasons.update(new Map(), { queue: 'default' });
  },
};

test.each(Object.keys(DRIVERS))(
  'an outage of %s is told once, and only after it has lasted without a break',
  async (name) => {
    const [clock, events, warnings] = [handClock(), [], []];
    const listener = { report: (event) => events.push(event), warn: (text) => warnings.push(text) };
    const look = DRIVERS[name](listener, clock);
    for (const trouble of [undefined, 'Down.', undefined, 'Down.', 'Down.']) {
      await clock.advance(NOTEWORTHY_MS - 1);
      look(trouble);
    }
    // The first report withdraws whatever an earlier sidecar said.
    expect(events).toEqual([{ type: 'waiting', roles: {} }]);

    await clock.advance(1);
    for (const trouble of ['Down.', 'Down.', undefined]) look(trouble);
    const down = expect.stringContaining('Down.');
    expect(events.map(({ reason }) => reason)).toEqual([undefined, down, undefined]);
    expect(warnings).toEqual([down]);
  },
);
