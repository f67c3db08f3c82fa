import { join } from 'node:path';
import { expect, it } from 'vitest';
import { box } from '../../../bin/workers.ts';
import { describeWith } from '../../../support/prerequisite.ts';
import { range } from '../../steps.ts';
import { lostInCuts, newDisk, POINTS, pointsOf, takeOverCutAt } from './cuts.ts';
import { LOOPS } from './filling.js';
import { COMPILER } from './power-cut.ts';
import { runWriter } from './stores.ts';

describeWith([COMPILER], 'when the power is cut', () => {
  it('nothing is lost that was acknowledged, read, or the reason for a refusal', async () => {
    const { lost, told } = await lostInCuts(pointsOf(1, 5));
    expect(lost).toEqual([]);
    expect(told).toBeGreaterThan(100);
  });

  it('the same check fails if the store does not sync', async () => {
    const { lost } = await lostInCuts([POINTS * 10], { flaw: 'no sync' });
    expect(lost).toContainEqual(expect.objectContaining({ how: 'acknowledged' }));
  });

  it('writes that come together have shared a sync', async () => {
    const disk = newDisk();
    const syncsOf = async (turns) => {
      const env = disk.powerOn();
      const before = disk.syncs;
      await runWriter([join(disk.root, `${turns}`), 'p', turns], env);
      return disk.syncs - before;
    };
    expect(LOOPS).toBeGreaterThan(2);
    expect((await syncsOf(3)) - (await syncsOf(0))).toBe(3);
  });

  it('`serve` has every app for which it gave a 2xx', async () => {
    const disk = newDisk();
    const flags = ['--driver', 'none', '--data', join(disk.root, 'data')];
    const accepted = [];
    for (const count of [5, 23]) {
      const server = await box.serve(flags, disk.powerOn());
      const apply = async (name) => {
        const body = JSON.stringify({ name, roles: { web: { command: 'true' } } });
        const headers = { authorization: `Bearer ${box.env.HERDWICK_TOKEN}` };
        const reply = await fetch(`${server.url}/v1/apps/${name}`, {
          method: 'PUT',
          body,
          headers,
        });
        expect(reply.ok).toBe(true);
        if (accepted.push(name) >= count) server.child.kill('SIGKILL');
      };
      const caller = async (loop) => {
        for (let i = 0; ; i++) await apply(`app-${count}-${loop}-${i}`);
      };
      const endings = await Promise.all(range(4).map((loop) => caller(loop).catch(String)));
      expect(new Set(endings)).toEqual(new Set(['TypeError: fetch failed']));
      await server.ended;
      disk.cut();
    }
    const listed = await (await box.serve(flags)).client.list();
    expect(listed.map(({ name }) => name)).toEqual(expect.arrayContaining(accepted));
  });

  it.each([45, 70])("a takeover of the release's store is safe at point %i", async (point) => {
    expect(await takeOverCutAt(point, 'power cut')).toBe(true);
  });
});
