// What naming a host in each request gains, on a release that grants open requests slowly.
import { startHerdwick } from './herdwick.ts';
import { takeTurns } from './rounds.ts';
import { Service } from './service.ts';
import { FEW, MANY } from './speed.ts';

export async function steering(cluster) {
  const systems = {
    steered: await startHerdwick(cluster),
    open: await startHerdwick(cluster, { 'herdwick.steer-requests': false }),
  };
  const details = await takeTurns(cluster.scope, 'Steering', systems, async (system, rest) => {
    const service = new Service(cluster, system);
    await service.submit(FEW);
    await rest();
    const flexMs = await service.flex(MANY);
    const running = service.running();
    const counts = cluster.yarn.hosts.map(
      (node) => running.filter(({ host }) => host === node).length,
    );
    await Service.stopAll([service]);
    return { flexMs, largestShare: Math.max(...counts) / MANY };
  });

  const { steered, open } = details;
  return {
    details: { hadoop: cluster.version, ...details },
    figures: [
      [
        `Flex from ${FEW} to ${MANY} on ${cluster.version}, steered against open requests`,
        steered.flexMs.median / open.flexMs.median,
        1 / 2,
      ],
      ['The largest share of one node, in the worst round', steered.largestShare.max, 1 / 2],
    ],
  };
}
