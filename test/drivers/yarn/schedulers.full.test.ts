import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';
import { SCHEDULING, schedulingCures } from './scheduling.ts';

for (const version of ['3.5.0', '3.3.6']) {
  describeWith(YARN, `the Fair Scheduler of Hadoop ${version}`, () => {
    schedulingCures(new SharedYarn({ version, scheduler: 'fair', set: SCHEDULING }));
  });

  describeWith(YARN, `the Capacity Scheduler of Hadoop ${version}`, () => {
    const shared = new SharedYarn({ version, set: SCHEDULING });
    schedulingCures(shared);

    test('a burst of open requests is met as local ones, which no heartbeat limits', async () => {
      const log = () => readFileSync(join(shared.yarn.dir, 'rm0/log'), 'utf8');
      const start = log().length;
      const h = new Harness(await shared.drivers()());
      await Promise.all(Array.from({ length: 30 }, () => h.grant()));
      const kinds = log()
        .slice(start)
        .match(/(?<=assignedContainer application .* type=)\w+/g);
      expect(new Set(kinds)).toEqual(new Set(['NODE_LOCAL']));
    });
  });

  describeWith(YARN, `labels and GPUs on Hadoop ${version}`, () => {
    const shared = new SharedYarn({ version, labels: { 2: 'big' }, gpus: { 1: 2 } });

    test('a label is reported, and binds both ways', async () => {
      const h = new Harness(await shared.drivers()());
      const [, , big] = shared.yarn.hosts;
      const { hosts } = await h.first('hosts');
      expect(hosts.filter(({ label }) => label)).toMatchObject([{ host: big, label: 'big' }]);
      const many = (fields) => Promise.all([1, 2, 3, 4, 5].map(() => h.grant(fields)));
      const [labelled, plain] = await Promise.all([many({ label: 'big' }), many({})]);
      expect(new Set(labelled.map(({ host }) => host))).toEqual(new Set([big]));
      expect(plain.map(({ host }) => host)).not.toContain(big);
      // This is how a labelled instance returns to its host.
      expect((await h.grant({ hosts: [big], relax: false })).host).toBe(big);
      // Of a set of hosts, those in the request's partition serve it, whichever is named first.
      const [other] = shared.yarn.hosts;
      expect((await h.grant({ hosts: [big, other], relax: false })).host).toBe(other);
      expect((await h.grant({ hosts: [other, big], relax: false, label: 'big' })).host).toBe(big);
    });

    test('GPUs are booked, and a wait for one holds up no other request', async () => {
      const h = new Harness(await shared.drivers()());
      const first = await h.grant({ gpus: 2 });
      expect(first.host).toBe(shared.yarn.hosts[1]);
      const second = h.request({ gpus: 1 });
      await h.grant({ memoryMb: 1024 });
      expect(h.all('allocated', second)).toEqual([]);
      h.release(first.container, 0);
      expect((await h.first('allocated', second)).host).toBe(first.host);
    });
  });
}
