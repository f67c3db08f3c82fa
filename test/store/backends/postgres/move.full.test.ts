import { test } from 'vitest';
import { move } from '../../../bin/move.ts';
import { startDynalite } from '../../../support/dynamo.ts';
import { POSTGRES } from '../../../support/postgres.ts';
import { describeWith } from '../../../support/prerequisite.ts';
import { ownPair } from '../postgres-pair.ts';

describeWith([POSTGRES], 'backup and restore', () => {
  test('move a live app from each store to each other, and its processes stay the same', async () => {
    const [first, second] = await Promise.all([ownPair(), ownPair()]);
    await move(startDynalite, [
      { HERDWICK_STORE: first.url },
      { HERDWICK_TABLE: 'first' },
      {},
      { HERDWICK_TABLE: 'second' },
      { HERDWICK_STORE: second.url },
      {},
    ]);
  });
});
