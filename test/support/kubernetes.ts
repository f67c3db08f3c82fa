// A real control plane in a scratch folder. Benchmarks use it too, so it takes nothing from vitest.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  KubernetesCluster,
  type KubernetesOptions,
} from '../../infra/cluster/kubernetes/cluster.ts';
import type { Prerequisite } from './prerequisite.ts';

export type { KubernetesCluster, KubernetesOptions };

export const KUBERNETES: Prerequisite[] = [
  { name: 'Linux', probe: ['test', '-d', '/proc/self/fd'] },
  { name: 'micromamba', probe: ['micromamba', '--version'] },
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
