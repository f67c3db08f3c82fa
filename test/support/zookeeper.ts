// A real ZooKeeper in a scratch folder. Benchmarks use it too, so it takes nothing from vitest.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ZooKeeperCluster, type ZooKeeperOptions } from '../clusters/zookeeper/cluster.ts';
import type { Prerequisite } from './prerequisite.ts';
import { YARN } from './yarn.ts';

export type { ZooKeeperCluster };

/** It too is Java from Maven Central. */
export const ZOOKEEPER: Prerequisite[] = YARN;

/** `close` also deletes the folder, unless KEEP_ZOOKEEPER is set. A failed start keeps its logs. */
export async function startZooKeeper(options: ZooKeeperOptions = {}): Promise<ZooKeeperCluster> {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-zookeeper-'));
  const cluster = await ZooKeeperCluster.start(dir, options);
  const stop = cluster.close.bind(cluster);
  return Object.assign(cluster, {
    async close() {
      await stop();
      if (process.env.KEEP_ZOOKEEPER) console.error(`ZooKeeper's files are kept in ${dir}.`);
      else rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  });
}
