// A real control plane in a scratch folder. Benchmarks use it too, so it takes nothing from vitest.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubernetesCluster, type KubernetesOptions } from '../clusters/kubernetes/cluster.ts';
import { IS_PRIVATE } from '../clusters/kubernetes/kubelet/private-network.ts';
import { CNI_PLUGINS } from '../clusters/kubernetes/kubelet/settings.ts';
import type { Prerequisite } from './prerequisite.ts';

export type { KubernetesCluster, KubernetesOptions };

export const KUBERNETES: Prerequisite[] = [
  { name: 'Linux', probe: ['test', '-d', '/proc/self/fd'] },
  { name: "util-linux's prlimit", probe: ['test', '-x', '/usr/bin/prlimit'] },
  { name: 'micromamba', probe: ['micromamba', '--version'] },
];

const debian = (name: string, check: string): Prerequisite => ({
  name: `Debian's ${name}`,
  probe: ['sh', '-c', `PATH=/usr/sbin:/usr/bin:/sbin:/bin; ${check}`],
});

/** What the machine must have for a real kubelet. */
export const KUBELET_MACHINE: Prerequisite[] = [
  ...KUBERNETES,
  { name: 'root, free to make namespaces', probe: ['unshare', '--net', '--mount', 'true'] },
  { name: 'writable cgroups of version 1', probe: ['test', '-w', '/sys/fs/cgroup/memory/tasks'] },
  debian('containerd', 'command -v containerd && command -v ctr'),
  debian('runc', 'command -v runc'),
  debian('containernetworking-plugins', `test -x ${CNI_PLUGINS}/bridge`),
  debian('busybox-static', 'dpkg --listfiles busybox-static'),
  debian('curl', 'dpkg --listfiles curl'),
  debian('iproute2', 'command -v ip'),
];

/** For `startKubernetes({ kubelet: true })`. */
export const KUBELET: Prerequisite[] = [
  ...KUBELET_MACHINE,
  { name: 'the private network of `npm run test:kubelet`', probe: ['sh', '-c', IS_PRIVATE] },
];

/** `close` also deletes the folder, unless KEEP_KUBERNETES is set. A failed start keeps its logs. */
export async function startKubernetes(options: KubernetesOptions = {}): Promise<KubernetesCluster> {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-kubernetes-')));
  const cluster = await KubernetesCluster.start(dir, options);
  const stop = cluster.close.bind(cluster);
  return Object.assign(cluster, {
    async close() {
      await stop();
      if (process.env.KEEP_KUBERNETES) console.error(`The cluster's files are kept in ${dir}.`);
      else rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  });
}
