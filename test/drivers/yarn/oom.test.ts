// An exit 137 that the kernel's OOM killer caused. The real hooks read a folder that stands in for
// /proc and the cgroup file systems, as a test cannot count on a cgroup of its own.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { endingOf } from '../../../lib/drivers/yarn/node/endings.ts';
import { ROOT } from '../../support/bin.ts';

const ID = 'container_1_0001_01_000002';
const OWN = `/hadoop-yarn/${ID}`;

const v1 = (path, kills) => ({
  'self/cgroup': `5:cpu,cpuacct:${path}\n4:memory:${path}\n0::/\n`,
  [`memory${path}/memory.oom_control`]: `oom_kill_disable 0\nunder_oom 0\noom_kill ${kills}\n`,
});
const v2 = (path, kills) => ({
  'self/cgroup': `0::${path}\n`,
  [`unified${path}/memory.events`]: `low 0\nmax 35\noom 2\noom_kill ${kills}\noom_group_kill 0\n`,
});

test.each([
  ['cgroup v1', v1(OWN, 1), 137, 'out-of-memory'],
  ['cgroup v2', v2(OWN, 10), 137, 'out-of-memory'],
  ['v1 with no kill', v1(OWN, 0), 137, 'exited'],
  ['v2 with no kill', v2(OWN, 0), 137, 'exited'],
  ["the NodeManager's cgroup", v2('/system.slice/nm.service', 1), 137, 'exited'],
  ['a cgroup with no memory controller', { 'self/cgroup': `0::${OWN}\n` }, 137, 'exited'],
  ['a kernel with no cgroups', {}, 137, 'exited'],
  ['a program that outlived a killed child', v2(OWN, 1), 1, 'exited'],
])('%s', async (_, files, exitStatus, cause) => {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-oom-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const mounts = [
    `cgroup ${dir}/cpu cgroup rw,relatime,cpu,cpuacct 0 0`,
    `cgroup ${dir}/memory cgroup rw,relatime,memory 0 0`,
    `cgroup2 ${dir}/unified cgroup2 rw,relatime 0 0\n`,
  ].join('\n');
  for (const [path, text] of Object.entries({ 'self/mounts': mounts, ...files })) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  const hooks = join(ROOT, 'lib/drivers/yarn/node/hooks.sh');
  const env = { PATH: process.env.PATH, CONTAINER_ID: ID, hw_proc: dir, hw_logs: dir };
  execFileSync('bash', ['--norc', '-c', '. "$0"; hw_wind_up', hooks], { env });

  const web = {
    clock: systemClock,
    logUrl: () => '',
    files: async () => new Set(readdirSync(dir)),
    text: async () => 'last words',
  };
  const status = { id: ID, state: 'complete', exitStatus, diagnostics: '' };
  expect(await endingOf(web, { container: ID }, status, { released: false })).toMatchObject({
    cause,
    exitCode: exitStatus,
    message: expect.stringContaining('last words'),
  });
});
