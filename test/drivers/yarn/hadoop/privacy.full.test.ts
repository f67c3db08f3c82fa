import { onTestFinished, test } from 'vitest';
import { describeWith } from '../../../support/prerequisite.ts';
import { startYarn, YARN } from '../../../support/yarn.ts';
import { clientOf } from './client.ts';
import { useEveryMethod } from './life.ts';

describeWith(YARN, 'the Hadoop client', () => {
  test('can use every method on a cluster that demands privacy', async () => {
    const yarn = await startYarn({ nodes: 1, set: { 'hadoop.rpc.protection': 'privacy' } });
    onTestFinished(() => yarn.close());
    await useEveryMethod(yarn, clientOf(yarn));
  });
});
