import { expect, it } from 'vitest';
import { describeWith } from '../support/prerequisite.ts';
import { YARN } from '../support/yarn.ts';
import { CLUSTER_STEPS, follow, LOCAL_STEPS } from './reader.ts';

describeWith(YARN, 'the tutorial', () => {
  it('goes as written to its end, on a YARN cluster', async () => {
    expect(CLUSTER_STEPS.map(({ commands }) => commands).join('')).toContain('--driver yarn');
    await follow([...LOCAL_STEPS, ...CLUSTER_STEPS]);
  });
});
