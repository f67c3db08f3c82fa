import { it } from 'vitest';
import { SharedYarn } from '../drivers/yarn/cluster.ts';
import { describeWith } from '../support/prerequisite.ts';
import { YARN } from '../support/yarn.ts';
import { rollsUnderLoad } from './rolling.ts';
import { box } from './workers.ts';
import { Site } from './yarn/site.ts';

it('no request fails through an update, a broken one, and the way back', async () => {
  await rollsUnderLoad((await box.serve()).url);
});

describeWith(YARN, 'on YARN', () => {
  const shared = new SharedYarn();

  it('no request fails through an update, a broken one, and the way back', async () => {
    await rollsUnderLoad((await Site.open(shared)).server.url);
  });
});
