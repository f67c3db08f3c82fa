// Programs that leave their process group, through `serve`, a sidecar and real YARN. The machine's
// processes are the judge, found by their working folder, which names their container.
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { liveProcesses } from '../../../lib/drivers/local/processes.ts';
import { unlessGone } from '../../clusters/gone.ts';
import { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { ON_EVERY_NODE, STOCK, usePrograms } from '../../stock/programs.ts';
import { ROOT } from '../../support/bin.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { json, specFile } from '../workers.ts';
import { Site } from './site.ts';

const CASE = join(ROOT, '../shared/cases/daemons.yaml');
const PATIENCE = { interval: 50, timeout: 60_000 };

/** Each role has a `sleep` of its own length, to be known by. All but the first ignore SIGTERM. */
const ESCAPES = {
  name: 'case',
  roles: Object.fromEntries(
    Object.entries({
      timed: 'timeout 900 sleep 901; echo done',
      session: `trap '' TERM; setsid --wait sleep 902`,
      orphan: `trap '' TERM; (setsid env -i sleep 903 &); exec sleep 900`,
    }).map(([role, command]) => [role, { command, stop: { grace: '1s' } }]),
  ),
};
const SLEEPERS = ['sleep 901', 'sleep 902', 'sleep 903'];

describeWith([...STOCK, ...YARN], 'processes that leave their group, on YARN', () => {
  usePrograms();
  const shared = new SharedYarn({ ...ON_EVERY_NODE, nodes: 1 });

  function processes() {
    return liveProcesses().flatMap(({ pid }) => {
      const folder = unlessGone(() => readlinkSync(`/proc/${pid}/cwd`)) ?? '';
      const [container] =
        (folder.startsWith(shared.yarn.dir) && /container_\w+/.exec(folder)) || [];
      const words = container && unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
      return words ? { pid, container, command: words.replaceAll('\0', ' ').trim() } : [];
    });
  }
  const running = (start: string) => processes().filter(({ command }) => command.startsWith(start));
  const programs = () => ['sleep 9', 'timeout', 'redis-server'].flatMap(running);
  const allRun = (commands) =>
    expect.poll(() => commands.map((each) => running(each).length), PATIENCE).not.toContain(0);

  /** Collects each of the commands that is ever seen to run in two containers at once. */
  function watchForTwins(commands: string[]): Set<string> {
    const twins = new Set<string>();
    const timer = setInterval(() => {
      const all = processes();
      for (const start of commands) {
        const own = all.filter(({ command }) => command.startsWith(start));
        if (new Set(own.map(({ container }) => container)).size > 1) twins.add(start);
      }
    }, 20);
    onTestFinished(() => clearInterval(timer));
    return twins;
  }

  async function stop(site: Site): Promise<void> {
    await site.client.stop('case');
    await expect.poll(async () => (await site.status('case')).state, PATIENCE).toBe('stopped');
    expect(programs()).toEqual([]);
    await expect.poll(processes).toEqual([]);
  }

  it.skipIf(!existsSync(CASE))('Redis as a daemon, timeout and setsid leave nothing', async () => {
    const site = await Site.open(shared);
    const twins = watchForTwins(['redis-server']);
    await json('apply', CASE);
    await allRun(SLEEPERS.slice(0, 2));
    const forks = async () => (await site.status('case')).roles.forks;
    await expect.poll(async () => (await forks()).started, PATIENCE).toBeGreaterThan(2);
    await expect.poll(async () => JSON.stringify(await forks())).toContain('foreground');
    await stop(site);
    expect([...twins]).toEqual([]);
  });

  it('none outlives a kill, its supervisor or the sidecar, or meets its successor', async () => {
    const site = await Site.open(shared);
    const twins = watchForTwins(SLEEPERS);
    await json('apply', specFile(ESCAPES));

    async function replacedAfter(harm: (supervisors: number[]) => Promise<unknown>) {
      await allRun(SLEEPERS);
      await expect.poll(async () => (await site.status('case')).settled, PATIENCE).toBe(true);
      const before = new Set(processes().map(({ container }) => container));
      const supervisors = processes().filter(({ pid, command }) => {
        const session = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[3];
        return command.includes('hw_marker=') && session === `${pid}`;
      });
      expect(supervisors).toHaveLength(SLEEPERS.length);
      await harm(supervisors.map(({ pid }) => pid));
      const old = () => processes().filter(({ container }) => before.has(container));
      await expect.poll(old, PATIENCE).toEqual([]);
    }
    const killAll = async (pids) => pids.forEach((pid) => process.kill(pid, 'SIGKILL'));

    await replacedAfter(async () => {
      await json('kill', 'case');
      expect(programs()).toEqual([]);
      await json('start', 'case');
    });
    await replacedAfter(killAll);
    await replacedAfter(async (supervisors) => {
      await site.kill('sidecar');
      await killAll(supervisors);
      await expect.poll(processes).toEqual([]);
      site.startSidecar();
    });
    await allRun(SLEEPERS);
    await site.kill('sidecar');
    site.startSidecar();
    await stop(site);
    expect([...twins]).toEqual([]);
  });

  it('none outlives an application that YARN ends', async () => {
    const site = await Site.open(shared);
    await json('apply', specFile(ESCAPES));
    await allRun(SLEEPERS);
    await site.kill('sidecar');
    await shared.clear();
    await expect.poll(processes).toEqual([]);
  });
});
