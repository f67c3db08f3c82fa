import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeWith } from '../../../support/prerequisite.ts';
import { startYarn, YARN } from '../../../support/yarn.ts';
import { clientOf, startApp, startServedApp, submit } from './client.ts';

describeWith(YARN, 'the Hadoop client on the Fair Scheduler', () => {
  let yarn;
  beforeAll(async () => {
    const queues = join(import.meta.dirname, 'fair-queues.xml');
    const set = { 'yarn.scheduler.fair.allocation.file': queues };
    yarn = await startYarn({ nodes: 1, scheduler: 'fair', set });
  });
  afterAll(() => yarn?.close());

  test.each(['nope', 'two words', 'a,b', 'a=b'])('gets a new queue called "%s"', async (queue) => {
    expect(await submit(clientOf(yarn), queue)).toMatchObject({
      state: 'accepted',
      queue: `root.${queue}`,
    });
  });

  test.each(['team', 'default.below'])('finds in the report that %s is no leaf', async (queue) => {
    expect(await submit(clientOf(yarn), queue)).toMatchObject({
      state: 'failed',
      diagnostics: `root.${queue} is not a leaf queue`,
    });
  });

  test.each(['root..default', 'root. default', 'team,q2=a'])(
    'keeps "%s" from ending the RM',
    async (queue) => {
      const hadoop = clientOf(yarn);
      await expect(submit(hadoop, queue)).rejects.toThrow('can crash a ResourceManager');
      expect(await submit(hadoop, 'default')).toMatchObject({ state: 'accepted' });
    },
  );

  test('is not held by maxAMShare', async () => {
    const hadoop = clientOf(yarn);
    await startServedApp(hadoop, 'tight');
    const second = await startApp(hadoop, 'tight');
    expect(await second.hold()).toBeUndefined();
    await second.ask(1);
    expect(await second.grant(1)).toMatchObject({ host: yarn.hosts[0] });
  });

  test.each([
    ['serial', 'serial', 'root.serial'],
    ['team.a', 'team.b', 'root.team'],
  ])('names maxRunningApps when %s holds up %s', async (one, other, full) => {
    const hadoop = clientOf(yarn);
    const first = await startServedApp(clientOf(yarn, {}, 'bob'), one);
    const second = await startApp(hadoop, other);
    await second.ask(1);
    await expect.poll(second.hold).toMatch(`queue ${full} may run only 1 at once`);
    expect(await first.hold()).toBeUndefined();
    // Headroom is the leaf's, so it is no sign that this application may run.
    const hasHeadroom = async () => (await second.beat()).headroom.memoryMb > 0;
    await expect.poll(hasHeadroom).toBe(one === other);
    expect(second.allocated).toEqual([]);

    await hadoop.rm.forceKillApplication(first.id, '');
    await second.grant(1);
    expect(await second.hold()).toBeUndefined();
  });
});
