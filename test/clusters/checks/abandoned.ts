import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { isAlive } from '../../support/processes.ts';
import { unlessGone } from '../gone.ts';
import { waitFor } from '../wait.ts';
import { start } from './command.ts';

/** Those that work under `dir`, or have a variable named `mark`. */
export function processesOf(dir: string, mark: string): number[] {
  const belongs = (pid: number) =>
    unlessGone(() => readlinkSync(`/proc/${pid}/cwd`))?.startsWith(dir) ||
    unlessGone(() => readFileSync(`/proc/${pid}/environ`))?.includes(`${mark}=`);
  return readdirSync('/proc').map(Number).filter(Boolean).filter(belongs);
}

export const newMark = () => `MARK_${randomUUID().slice(0, 8)}`;

/** Kills the starter of a cluster that runs a pod, and waits for every process of both to end. */
export async function abandonCluster(options, beforeTheKill = () => {}) {
  const mark = newMark();
  const script = [process.execPath, '--import', 'tsx', 'test/clusters/checks/starter.ts'];
  const starter = start([...script, JSON.stringify(options), mark]);
  const [, dir] = await waitFor('the cluster', () => {
    if (starter.code !== undefined) throw new Error(starter.stderr);
    return /Ready in (.*)\./.exec(starter.stderr);
  });
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  const pids = processesOf(dir, mark);
  expect(pids.length).toBeGreaterThan(3);
  beforeTheKill(pids);
  starter.child.kill('SIGKILL');
  await expect.poll(() => pids.filter(isAlive)).toEqual([]);
}
