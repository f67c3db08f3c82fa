import { it } from 'vitest';
import { SharedYarn } from '../drivers/yarn/cluster.ts';
import { describeWith } from '../support/prerequisite.ts';
import { YARN } from '../support/yarn.ts';
import { gangRestartsWhole, rivalGangsFinish, slowExampleMends } from './training.ts';
import { box } from './workers.ts';
import { Site } from './yarn/site.ts';

it('two gangs that cannot both fit both finish', async () => {
  const { client } = await box.serve(['--hosts', '4', '--host-memory', '256Mi']);
  await rivalGangsFinish(client, 3, '256Mi');
});

it('the example replaces its slow and its hung worker, on other hosts', async () => {
  await slowExampleMends((await box.serve(['--hosts', '3'])).client);
});

describeWith(YARN, 'on YARN', () => {
  const shared = new SharedYarn();

  it('a gang that loses a member stops whole, and starts again', async () => {
    await gangRestartsWhole((await Site.open(shared)).client);
  });

  it('two gangs that cannot both fit both finish', async () => {
    const { client } = await Site.open(shared);
    const { totalMB, activeNodes } = await shared.metrics();
    await rivalGangsFinish(client, 2 * activeNodes - 1, `${totalMB / activeNodes / 2}Mi`);
  });

  it('the example replaces its slow and its hung worker, on other hosts', async () => {
    await slowExampleMends((await Site.open(shared)).client);
  });
});
