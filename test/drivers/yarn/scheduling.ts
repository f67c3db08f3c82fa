// What YARN's schedulers do badly, and the driver makes good. For a cluster of three nodes.
import { describe, expect, test } from 'vitest';
import { Harness } from '../contract/harness.ts';
import type { SharedYarn } from './cluster.ts';

const NODE_MB = 8192;

/** One container can fill a node, and the Fair Scheduler's one grant a heartbeat comes often. */
export const SCHEDULING = {
  'yarn.nodemanager.resource.memory-mb': String(NODE_MB),
  'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': '300',
};

export function schedulingCures(shared: SharedYarn): void {
  const attach = async (): Promise<Harness> => new Harness(await shared.drivers()());
  const on = (host: string) => ({ hosts: [host], relax: false });
  const held = async () => {
    const { containersAllocated, containersPending } = await shared.metrics();
    return { containersAllocated, containersPending };
  };

  describe('scheduling', () => {
    test('a large request that fits nowhere starves no later one, and is met when it fits', async () => {
      const h = await attach();
      const blockers = [];
      for (const host of shared.yarn.hosts) blockers.push(await h.grant(on(host)));
      const large = h.request({ memoryMb: NODE_MB, priority: 1, role: 'large' });
      await expect.poll(held).toMatchObject({ containersPending: 1 });

      const small = await Promise.all([1, 2, 3, 4].map(() => h.grant({ priority: 2 })));
      expect(h.all('allocated', large)).toEqual([]);
      for (const { container } of [...blockers, ...small]) h.release(container, 0);
      expect((await h.first('allocated', large)).memoryMb).toBe(NODE_MB);
    });

    test('a request for a host gets that host, ten times in ten', async () => {
      const h = await attach();
      const wanted = [2, 2, 0, 1, 1, 1, 0, 2, 0, 0].map((index) => shared.yarn.hosts[index]);
      const granted = [];
      for (const host of wanted) granted.push((await h.grant(on(host))).host);
      expect(granted).toEqual(wanted);
    });

    test('a request for a full host waits and blocks nothing, and goes elsewhere once relaxed', async () => {
      const h = await attach();
      const [full] = shared.yarn.hosts;
      await h.grant({ ...on(full), memoryMb: NODE_MB });
      const strict = h.request(on(full));
      await h.grant();
      expect(h.all('allocated', strict)).toEqual([]);
      h.run.execute({ type: 'cancel', request: strict });
      expect((await h.grant({ hosts: [full] })).host).not.toBe(full);
      await expect.poll(held).toEqual({ containersAllocated: 3, containersPending: 0 });
    });

    test('many open requests are all met, with none to spare and no node given over half', async () => {
      const h = await attach();
      const grants = await Promise.all(Array.from({ length: 30 }, () => h.grant()));
      for (const host of shared.yarn.hosts) {
        expect(grants.filter((grant) => grant.host === host).length).toBeLessThanOrEqual(15);
      }
      await expect.poll(held).toEqual({ containersAllocated: 30, containersPending: 0 });
    });

    test('requests that YARN refuses spoil no other in their call, and each says why', async () => {
      const h = await attach();
      h.request({ role: 'huge', memoryMb: 10 * NODE_MB });
      h.request({ role: 'cores', vcores: 1000 });
      h.request({ role: 'labelled', label: 'no-such-label' });
      h.request({ role: 'gpu', gpus: 1 });
      await Promise.all([h.grant(), h.grant({ memoryMb: 512 })]);
      await expect
        .poll(() => h.all('waiting').at(-1)?.roles)
        .toEqual({
          huge: expect.stringMatching(/maximum/),
          cores: expect.stringMatching(/maximum/),
          labelled: expect.stringMatching(/label/),
          gpu: expect.stringMatching(/at most 0 GPUs/),
        });
      expect(await held()).toEqual({ containersAllocated: 2, containersPending: 0 });
    });

    test('cancels that cross their grants leak nothing', async () => {
      const h = await attach();
      for (let round = 0; round < 5; round++) {
        const requests = Array.from({ length: 6 }, () => h.request());
        await expect.poll(() => h.all('allocated').length, { interval: 1 }).toBeGreaterThan(0);
        for (const request of requests) h.run.execute({ type: 'cancel', request });
        for (const { container } of await h.inventory()) h.release(container, 0);
        await expect.poll(held).toEqual({ containersAllocated: 0, containersPending: 0 });
        h.events.length = 0;
      }
    });
  });
}
