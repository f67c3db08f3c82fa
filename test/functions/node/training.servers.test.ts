import { it } from 'vitest';
import { gangRestartsWhole } from './training.ts';
import { box } from './workers.ts';

it('a gang that loses a member stops whole, and starts again', async () => {
  await gangRestartsWhole((await box.serve()).client);
});
