import { afterAll, beforeAll, expect, test } from 'vitest';
import { PROTECTIONS } from '../../../../lib/drivers/yarn/hadoop/digest-md5.ts';
import { describeWith } from '../../../support/prerequisite.ts';
import { startYarn, YARN } from '../../../support/yarn.ts';
import { clientOf, startApp, startServedApp, submit } from './client.ts';
import { useEveryMethod } from './life.ts';

const RM = 'yarn.resourcemanager';

const QUEUES = Object.entries({
  queues: 'default,team,stopped,shared',
  'default.capacity': 40,
  'stopped.capacity': 0,
  'stopped.state': 'STOPPED',
  'team.capacity': 40,
  'team.queues': 'tight,serial',
  'team.tight.capacity': 50,
  'team.tight.maximum-am-resource-percent': 0.001,
  'team.serial.capacity': 50,
  'team.serial.max-parallel-apps': 1,
  'shared.capacity': 20,
  'shared.maximum-am-resource-percent': 0.5,
  'shared.user-limit-factor': 0.04,
}).map(([key, value]) => [`yarn.scheduler.capacity.root.${key}`, value]);

// The daemons offer every level and the client picks one, which saves four starts.
const set = { ...Object.fromEntries(QUEUES), 'hadoop.rpc.protection': PROTECTIONS.join(',') };

for (const { version, ha } of [
  { version: '3.5.0', ha: true },
  { version: '3.3.6', ha: false },
]) {
  describeWith(YARN, `the Hadoop client on ${version}`, () => {
    let yarn;
    beforeAll(async () => {
      yarn = await startYarn({ version, ha, nodes: 1, set });
    });
    afterAll(() => yarn?.close());

    test.each(PROTECTIONS)('can use every method with %s', async (level) => {
      await useEveryMethod(yarn, clientOf(yarn, { 'hadoop.rpc.protection': level }));
    });

    test('is told of a wrong token, an unknown application and a wrong port', async () => {
      const hadoop = clientOf(yarn);
      const { token } = await submit(hadoop, 'default');
      const master = hadoop.master({ ...token, password: Buffer.from('wrong') });
      await expect(master.register({ host: '', trackingUrl: '' })).rejects.toMatchObject({
        name: 'RemoteError',
        className: 'SaslException',
      });
      await expect(hadoop.rm.getApplicationReport('application_1_1')).rejects.toMatchObject({
        className: 'ApplicationNotFoundException',
      });
      const address = `${new URL(yarn.web).hostname}:8030`;
      const lost = clientOf(yarn, { [`${RM}.ha.enabled`]: false, [`${RM}.address`]: address });
      await expect(lost.rm.getNewApplication()).rejects.toThrow(`${address} takes only tokens`);
    });

    test.each([
      ['nope', 'unknown queue: nope'],
      ['two words', 'unknown queue: two words'],
      ['team', 'non-leaf queue : team'],
      ['stopped', 'Queue root.stopped is STOPPED'],
    ])('finds in the report why queue "%s" is refused', async (queue, words) => {
      expect(await submit(clientOf(yarn), queue)).toMatchObject({
        state: 'failed',
        diagnostics: expect.stringContaining(words),
      });
    });

    test.each([
      ['tight', /root\.team\.tight .*masters \(128 MiB\).*root\.team\.tight\.maximum-am-resource-/],
      ['shared', /root\.shared .*masters \(8192 MiB, and 128 MiB for each user\)/],
      ['serial', /root\.team\.serial.*raise max-parallel-apps/],
    ])('names the limit in queue %s, to the application that it holds', async (queue, words) => {
      const hadoop = clientOf(yarn);
      // It has no container either, but only because it wants none.
      const first = await startApp(hadoop, queue);
      const second = await startApp(hadoop, queue);
      await second.ask(1);
      await expect.poll(second.hold).toMatch(words);
      expect(await hadoop.queueLimit(second.registration.queue)).toMatch(words);
      expect(await first.hold()).toBeUndefined();
      expect(await second.beat()).toMatchObject({ headroom: { memoryMb: 0 } });
      expect(second.allocated).toEqual([]);

      await hadoop.rm.forceKillApplication(first.id, '');
      await second.grant(1);
      expect(await second.hold()).toBeUndefined();
    });

    if (ha) {
      test('passes over a standby RM that is listed first, and follows a failover', async () => {
        const hadoop = clientOf(yarn, { [`${RM}.ha.rm-ids`]: 'rm1,rm0' });
        const app = await startServedApp(hadoop, 'default');
        await startApp(hadoop, 'tight');
        const held = await startApp(hadoop, 'tight');
        await expect.poll(held.hold).toContain('maximum-am-resource-percent');

        await yarn.failover();
        await expect(app.beat()).rejects.toMatchObject({
          className: 'ApplicationMasterNotRegisteredException',
        });
        await app.master.register({ host: 'here', trackingUrl: '' });
        app.responseId = 0;
        await app.ask(2);
        expect((await app.grant(2)).id).toMatch(/^container_e\d\d_/);
      });
    }

    // Last, as it leaves the cluster without a node.
    test('names the NM that it cannot reach', async () => {
      const hadoop = clientOf(yarn);
      const { allocated, nmTokens } = await startServedApp(hadoop, 'default');
      const node = hadoop.node(allocated[0].node, () => nmTokens[0].token);
      await yarn.killNode(yarn.hosts[0]);
      const launch = { command: ['true'], environment: {} };
      await expect(node.startContainer(launch, allocated[0].token)).rejects.toMatchObject({
        name: 'Unreachable',
        sent: false,
        message: expect.stringContaining(`NodeManager at ${yarn.hosts[0]}:8041 cannot be reached`),
      });
    });
  });
}
