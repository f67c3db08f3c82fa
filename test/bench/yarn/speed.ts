// How soon containers run after a submission, a kill and a flex.
import { takeTurns } from './rounds.ts';
import { Service } from './service.ts';

export const FEW = 3;
export const MANY = 50;

export async function speed(cluster, systems) {
  const details = await takeTurns(cluster.scope, 'Speed', systems, async (system, rest) => {
    const small = new Service(cluster, system);
    await rest();
    const submitFewMs = await small.submit(FEW);
    await rest();
    const replaceMs = await small.killOne();
    await rest();
    const flexMs = await small.flex(MANY);
    await Service.stopAll([small]);

    const large = new Service(cluster, system);
    await rest();
    const submitManyMs = await large.submit(MANY);
    await Service.stopAll([large]);
    return { submitFewMs, submitManyMs, flexMs, replaceMs };
  });

  const ratio = (key) => details.herdwick[key].median / details.yarnServices[key].median;
  return {
    details,
    figures: [
      [`Submit to ${FEW} running, against YARN Services`, ratio('submitFewMs'), 1 / 3],
      [`Submit to ${MANY} running, against YARN Services`, ratio('submitManyMs'), 1 / 1.5],
      [`Flex from ${FEW} to ${MANY}, against YARN Services`, ratio('flexMs'), 1 / 1.5],
      ['kill -9 to the replacement running, against YARN Services', ratio('replaceMs'), 1 / 1.5],
    ],
  };
}
