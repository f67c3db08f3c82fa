// From the cut of the active sidecar's link to the RM until the standby has carried out an order.
import { waitFor } from '../../clusters/wait.ts';
import { ZooKeeperCluster } from '../../clusters/zookeeper/cluster.ts';
import { isAlive } from '../../support/processes.ts';
import { linesToRm } from '../../support/silent-line.ts';
import { startServe } from '../programs.ts';
import { systemOf } from './herdwick.ts';
import { takeTurns } from './rounds.ts';
import { Service } from './service.ts';

const TARGET_S = 60;
const SIZE = 10;

/** Both sidecars have default settings, and a line of their own to the RM. They change places each round. */
export async function relief(cluster) {
  const { scope } = cluster;
  const zookeeper = await ZooKeeperCluster.start(scope.folder('zookeeper'), {}, scope);
  scope.defer(() => zookeeper.close());
  const serve = await startServe(scope, {});
  const start = async (words) => {
    const rm = await linesToRm(cluster.yarn.web);
    scope.defer(async () => rm.close());
    serve.env.HADOOP_CONF_DIR = cluster.confDirWith(rm.settings);
    const sidecar = serve.startSidecar('yarn', '--zookeeper', zookeeper.connect);
    await scope.logged(sidecar, words);
    return { rm, terms: () => sidecar.log().split('now active').length };
  };
  const pair = [await start(/now active/), await start(/Standing by/)];
  const service = new Service(cluster, systemOf(serve.client));
  await service.submit(SIZE);

  const details = await takeTurns(scope, 'Relief', { cut: pair }, async (_, rest) => {
    await rest();
    const before = service.running();
    const sample = await timeRelief(scope, pair, before, () => service.removeOne());
    pair[0].rm.mend();
    pair.reverse();
    await service.flex(SIZE);
    const kept = before.filter(({ pid }) => isAlive(pid));
    if (kept.length !== SIZE - 1) throw new Error('The relief restarted a container.');
    return sample;
  });
  await Service.stopAll([service]);
  const what =
    "Seconds from the cut of the active sidecar from the RM to the standby's first act, at worst";
  return { details, figures: [[what, details.cut.actedS.max, TARGET_S]] };
}

/** The order comes once the standby is active, as the other could still end a process through its NM. */
async function timeRelief(scope, [active, standby], processes, shrink) {
  const [began, terms] = [performance.now(), standby.terms()];
  const since = () => (performance.now() - began) / 1000;
  const soon = (what, check) =>
    waitFor(what, check, { signal: scope.signal, intervalMs: 10, timeoutMs: 3000 * TARGET_S });
  active.rm.cut();
  await soon('the standby', () => standby.terms() > terms);
  const activeS = since();
  await shrink();
  await soon('a process to end', () => processes.some(({ pid }) => !isAlive(pid)));
  return { activeS, actedS: since() };
}
