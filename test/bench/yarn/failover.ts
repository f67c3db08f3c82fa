// From `kill -9` of the active sidecar until the standby has carried out an order on YARN.
import { waitFor } from '../../clusters/wait.ts';
import { ZooKeeperCluster } from '../../clusters/zookeeper/cluster.ts';
import { isAlive } from '../../support/processes.ts';
import { startHerdwick } from './herdwick.ts';
import { takeTurns } from './rounds.ts';
import { Service } from './service.ts';

const SESSIONS_S = [2, 5, 10];
const ALLOWANCE_S = 2;
const SIZE = 10;

export async function failover(cluster) {
  const { scope } = cluster;
  const zookeeper = await ZooKeeperCluster.start(scope.folder('zookeeper'), {}, scope);
  scope.defer(() => zookeeper.close());
  const details = {};
  for (const seconds of SESSIONS_S) {
    const flags = [
      '--zookeeper',
      `${zookeeper.connect}/${seconds}`,
      '--session-timeout',
      `${seconds}s`,
    ];
    const herdwick = await startHerdwick(cluster, {}, flags);
    const service = new Service(cluster, herdwick);
    await service.submit(SIZE);
    const name = `session${seconds}s`;
    let active = herdwick.sidecar;
    Object.assign(
      details,
      await takeTurns(scope, 'Failover', { [name]: herdwick }, async (_, rest) => {
        const standby = herdwick.startSidecar();
        await scope.logged(standby, /Standing by/);
        await rest();
        const before = service.running();
        const sample = await timeTakeover(scope, active, standby, before, () =>
          service.removeOne(),
        );
        await service.flex(SIZE);
        const kept = service.running().filter(({ pid }) => before.some((old) => old.pid === pid));
        if (kept.length !== SIZE - 1) throw new Error('A failover restarted a container.');
        active = standby;
        return sample;
      }),
    );
    await Service.stopAll([service]);
    await active.end();
  }
  const figures = SESSIONS_S.map((seconds) => [
    `Seconds from kill -9 to the standby's first act, at worst, with a session of ${seconds} s`,
    details[`session${seconds}s`].actedS.max,
    seconds + ALLOWANCE_S,
  ]);
  return { details, figures };
}

/** The act is to end one process, which takes the epoch, the checkpoint, the RM and an NM. */
async function timeTakeover(scope, active, standby, processes, shrink) {
  const began = performance.now();
  const since = () => (performance.now() - began) / 1000;
  const soon = (what, check) => waitFor(what, check, { signal: scope.signal, intervalMs: 10 });
  await active.kill();
  await shrink();
  await soon('the standby', () => /now active/.test(standby.log()));
  const electedS = since();
  await soon('a process to end', () => processes.some(({ pid }) => !isAlive(pid)));
  return { electedS, actedS: since() };
}
