// What the client does when the other end is no working Hadoop server.
import { expect, onTestFinished, test } from 'vitest';
import { Hadoop } from '../../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { configOf } from './conf-dir.ts';
import { listen } from './listener.ts';

const RM = 'yarn.resourcemanager';
const token = { identifier: Buffer.of(1), password: Buffer.of(2), kind: '', service: '' };

function clientOf(address, settings = {}) {
  const addresses = { [`${RM}.address`]: address, [`${RM}.scheduler.address`]: address };
  const hadoop = new Hadoop(configOf({ ...addresses, ...settings }), {});
  onTestFinished(() => hadoop.close());
  return hadoop;
}

const unreachable = (sent, words) => ({
  name: 'Unreachable',
  sent,
  message: expect.stringContaining(words),
});

test('a call that is never answered ends at its deadline, and may have arrived', async () => {
  const { address, sockets } = await listen();
  const hadoop = clientOf(address, { 'ipc.client.rpc-timeout.ms': 200 });
  await expect(hadoop.rm.getNewApplication()).rejects.toMatchObject(
    unreachable(true, `The ResourceManager at ${address} did not answer within 0.2 s.`),
  );
  await expect.poll(() => sockets.map(({ destroyed }) => destroyed)).toEqual([true]);
});

test('a login that is never answered ends at its deadline, with the call unsent', async () => {
  const { address } = await listen();
  const hadoop = clientOf(address, { 'ipc.client.connect.timeout': 200 });
  await expect(hadoop.master(token).register({ host: '', trackingUrl: '' })).rejects.toMatchObject(
    unreachable(false, `The ResourceManager at ${address} did not answer within 0.2 s.`),
  );
  const node = hadoop.node(address, () => token);
  await expect(node.getContainerStatuses([])).rejects.toMatchObject(
    unreachable(false, `The NodeManager at ${address} did not answer within 0.2 s.`),
  );
});

test('when no RM answers, the message names each', async () => {
  const hangsUp = await listen((socket) => socket.resume().end());
  const web = await listen((socket) => socket.resume().write('HTTP/1.1 400 Bad Request\r\n\r\n'));
  const hadoop = clientOf(web.address, {
    [`${RM}.ha.enabled`]: true,
    [`${RM}.ha.rm-ids`]: 'a,b',
    [`${RM}.address.a`]: hangsUp.address,
    [`${RM}.address.b`]: web.address,
    [`${RM}.hostname.a`]: '127.0.0.1',
    [`${RM}.hostname.b`]: '127.0.0.1',
  });
  const { message } = await hadoop.rm.getClusterNodes().catch((error) => error);
  expect(message).toContain(`ResourceManager a at ${hangsUp.address} hung up`);
  expect(message).toContain(`b at ${web.address} sent something that is not Hadoop RPC`);
});

test('closing the client ends a call in flight, and any later one', async () => {
  const { address, sockets } = await listen();
  const hadoop = clientOf(address);
  const call = hadoop.rm.getNewApplication();
  await expect.poll(() => sockets[0]?.bytesRead ?? 0).toBeGreaterThan(0);
  hadoop.close();
  await expect(call).rejects.toMatchObject(unreachable(true, 'was closed'));
  await expect(hadoop.rm.getNewApplication()).rejects.toMatchObject(unreachable(false, 'closed'));
});

test.each([
  ['root..default', 'has an empty part'],
  ['default.', 'has an empty part'],
  ['', 'has an empty part'],
  ['root. default', 'starts or ends with white space'],
  ['root.a .b', 'starts or ends with white space'],
  ['root.\u00a0a', 'starts or ends with white space'],
  ['a,q2=b', 'holds a comma'],
])('the queue name %j is never sent', async (queue, fault) => {
  const { address, sockets } = await listen((socket) => socket.resume().end());
  const submission = { id: 'application_1_1', name: 'a', queue, type: 'a', tags: [] };
  await expect(clientOf(address).rm.submitApplication(submission)).rejects.toMatchObject({
    name: 'RemoteError',
    className: 'InvalidQueueNameException',
    message: expect.stringContaining(fault),
  });
  expect(sockets).toEqual([]);
});

test('a web port that does not answer properly shows no hold', async () => {
  const web = await listen((socket) => socket.resume().end('HTTP/1.1 401 Unauthorized\r\n\r\n'));
  const hadoop = clientOf(web.address, { [`${RM}.webapp.address`]: web.address });
  expect(await hadoop.queueHold('default')).toBeUndefined();
  expect(web.sockets).not.toEqual([]);
});
