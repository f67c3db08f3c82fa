import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { KUBELET, startKubernetes } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { unlessGone } from '../gone.ts';
import { abandonCluster, newMark, processesOf } from './abandoned.ts';
import { createPod, isRunning, sh } from './pods.ts';

const SYSCTLS = ['vm/overcommit_memory', 'vm/panic_on_oom', 'kernel/panic', 'kernel/panic_on_oops'];

const ip = (...args) => JSON.parse(execFileSync('ip', ['-json', ...args], { encoding: 'utf8' }));
const machine = () => ({
  hostname: hostname(),
  mounts: readFileSync('/proc/self/mountinfo', 'utf8'),
  sysctls: SYSCTLS.map((name) => readFileSync(`/proc/sys/${name}`, 'utf8')),
  folders: ['/var/lib/kubelet', '/var/lib/cni', '/var/log/pods', '/run/netns'].filter(existsSync),
});

/** The node's own, in each hierarchy that holds one of these processes. */
function cgroupsOf(pids: number[]): string[] {
  const lines = pids
    .map((pid) => unlessGone(() => readFileSync(`/proc/${pid}/cgroup`, 'utf8')))
    .join('');
  const found = [...lines.matchAll(/^\d+:(?:name=)?(.+):(.*\/herdwick-[\w-]+)/gm)];
  return [...new Set(found.map(([, hierarchy, path]) => `/sys/fs/cgroup/${hierarchy}${path}`))];
}

describeWith(KUBELET, 'a node with the real kubelet', () => {
  test('leaves the machine as it is, and nothing behind', async () => {
    const [before, mark] = [machine(), newMark()];
    const cluster = await startKubernetes({ kubelet: true });
    onTestFinished(() => cluster.close());
    await (
      await createPod(cluster, sh('exec sleep 900', { env: [{ name: mark }] }))
    ).until(isRunning);
    expect(machine()).toEqual(before);
    expect(ip('route', 'show', 'default')).toEqual([]);
    const pids = processesOf(cluster.dir, mark);
    const cgroups = cgroupsOf(pids);
    expect(cgroups.filter(existsSync)).not.toEqual([]);

    await cluster.close();
    expect(pids.filter(isAlive)).toEqual([]);
    expect(cgroups.filter(existsSync)).toEqual([]);
    expect(ip('address', 'show', 'to', cluster.nodeAddress).filter(({ ifname }) => ifname)).toEqual(
      [],
    );
    expect(machine()).toEqual(before);
  });

  test('ends with a starter that is killed', async () => {
    let cgroups;
    await abandonCluster({ kubelet: true }, (pids) => (cgroups = cgroupsOf(pids)));
    expect(cgroups).not.toEqual([]);
    await expect.poll(() => cgroups.filter(existsSync)).toEqual([]);
  });
});
