import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { hostname, networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, it, onTestFinished } from 'vitest';
import { ifVisible, liveProcesses } from '../../lib/drivers/local/processes.ts';
import { ROOT } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { assertIsolated, NAMESPACES } from './isolation.ts';

const LAUNCHER = `import { spawnIsolated } from './test/site/isolation.ts';
spawnIsolated('test/site/network-survey.ts', [process.argv[1]], 1);`;

const machine = () => [hostname(), networkInterfaces(), readFileSync('/etc/hosts', 'utf8')];

describeWith(NAMESPACES, "a site's network", () => {
  it('cuts links one way and both ways, has no way out, and dies with its command', async () => {
    const before = machine();
    const dir = mkdtempSync(join(tmpdir(), 'herdwick-site-'));
    const args = ['--import', 'tsx', '--input-type=module', '-e', LAUNCHER, dir];
    const stdio = ['ignore', 'pipe', 'inherit'];
    const launcher = spawn(process.execPath, args, { cwd: ROOT, stdio });
    onTestFinished(() => {
      launcher.kill('SIGKILL');
      rmSync(dir, { recursive: true, force: true });
    });
    const [line] = await once(createInterface(launcher.stdout), 'line');
    expect(line).toMatch(/^{/);
    const { pidNamespace, ...seen } = JSON.parse(line);
    expect(seen).toEqual({
      dropped: ['one way: a to b', 'both ways: a to b', 'both ways: b to a'],
      names: ['a', 'b', 'c'],
      routes: [expect.stringMatching(/^10.77.0.0\/24 dev eth0 /)],
      ownRoutes: [expect.stringMatching(/^10.77.0.0\/24 dev site /)],
      disks: ['mine', ''],
      shared: [],
      processes: [1, 1, 1],
    });
    expect(machine()).toEqual(before);

    // No namespace is bound to a file, so each goes with its last process.
    const isInside = ({ pid }) =>
      ifVisible(() => readlinkSync(`/proc/${pid}/ns/pid`)) === pidNamespace;
    expect(liveProcesses().filter(isInside)).not.toEqual([]);
    launcher.kill('SIGKILL');
    await expect.poll(() => liveProcesses().filter(isInside)).toEqual([]);
  });

  it('refuses to be built anywhere else', () => {
    expect(assertIsolated).toThrow('needs namespaces of its own');
  });
});
