import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { isAlive } from '../support/processes.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { runChaos } from './run.ts';
import { ACTIONS, KINDS } from './schedule.ts';

const FLOCK = { name: 'flock', probe: ['flock', '--version'] };

describeWith([...ZOOKEEPER, FLOCK], 'chaos on real parts', () => {
  it('doubles, loses and restarts nothing', async () => {
    const { violations, faults, dir } = await runChaos({ seed: 1, durationMs: 45_000 });
    expect(violations, `See ${dir}`).toEqual([]);
    const sorts = new Set(faults.map(({ kind, action }) => `${action} ${kind}`));
    expect(sorts.size).toBe(KINDS.length * ACTIONS.length);
  });

  it("fails when the driver's records are lost, and still leaves no process", async () => {
    let pids;
    const sabotage = async ({ parts, dir, journal }) => {
      const sidecars = parts.filter(({ kind }) => kind === 'sidecar');
      for (const sidecar of sidecars) await sidecar.kill();
      rmSync(join(dir, 'sidecars/driver/containers'), { recursive: true });
      for (const sidecar of sidecars) await sidecar.start();
      await expect.poll(() => journal.count('doubled'), { timeout: 90_000 }).toBeGreaterThan(0);
      pids = [...parts.map(({ pid }) => pid()), ...journal.living().map(({ pid }) => pid)];
    };
    const { violations, dir } = await runChaos({ seed: 1, durationMs: 100, sabotage });
    onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
    expect(violations).toContainEqual(expect.stringContaining('had two live processes'));
    expect(pids.filter(isAlive)).toEqual([]);
  });
});
