// What the client does when the other end is no working Hadoop server.
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../../lib/base/clock.ts';
import { Unreachable } from '../../../../lib/drivers/yarn/hadoop/errors.ts';
import { askEach } from '../../../../lib/drivers/yarn/hadoop/failover.ts';
import { Hadoop } from '../../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { NodeWeb } from '../../../../lib/drivers/yarn/node/web.ts';
import { configOf } from './conf-dir.ts';
import { listen } from './listener.ts';

const RM = 'yarn.resourcemanager';
const token = { identifier: Buffer.of(1), password: Buffer.of(2), kind: '', service: '' };

function clientOf(address, settings = {}, clock = systemClock) {
  const addresses = { [`${RM}.address`]: address, [`${RM}.scheduler.address`]: address };
  const hadoop = new Hadoop(configOf({ ...addresses, ...settings }), {}, clock);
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

/** A clock whose timers ring only when `ringAll` is called. */
function heldClock() {
  const timers = new Set<() => void>();
  const after = (_ms, call) => (timers.add(call), () => void timers.delete(call));
  return { ...systemClock, after, timers, ringAll: () => [...timers].forEach((ring) => ring()) };
}

test('deadlines on the RPC and web ports come from the clock that the client was given', async () => {
  const [rpc, web, clock] = [await listen(), await listen(), heldClock()];
  const hadoop = clientOf(rpc.address, { [`${RM}.webapp.address`]: web.address }, clock);
  const call = hadoop.rm.getNewApplication().catch((error) => error);
  const limit = hadoop.queueLimit('default');
  await expect.poll(() => [rpc, web].every(({ sockets }) => sockets[0]?.bytesRead > 0)).toBe(true);
  clock.ringAll();
  expect(await call).toMatchObject(unreachable(true, 'did not answer within 30 s'));
  expect(await limit).toBeUndefined();
  expect(clock.timers.size).toBe(0);
});

test('the RM that last answered is asked first', async () => {
  const servers = ['down', 'up'];
  const asked = [];
  const ask = async (server) => {
    asked.push(server);
    if (server === 'down') throw new Unreachable('It is down.', false);
  };
  await askEach(servers, ask);
  await askEach(servers, ask);
  expect(asked).toEqual(['down', 'up', 'up']);
});

test('an NM gets six web requests at once, and a close ends those and all that wait', async () => {
  const [{ address, sockets }, clock] = [await listen(), heldClock()];
  const hadoop = clientOf(address, {}, clock);
  const web = new NodeWeb(hadoop, clock);
  const read = (signal?) => web.files({ container: 'c', httpAddress: address }, signal);
  const reads = Promise.allSettled(Array.from({ length: 8 }, () => read()));
  const impatient = new AbortController();
  const waiting = read(impatient.signal);
  await expect.poll(() => sockets.filter(({ bytesRead }) => bytesRead > 0).length).toBe(6);
  impatient.abort();
  await expect(waiting).rejects.toThrow('aborted');

  web.close();
  hadoop.close();
  expect((await reads).map(({ status }) => status)).toEqual(Array(8).fill('rejected'));
  expect([sockets.length, clock.timers.size]).toEqual([6, 0]);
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

test('a web port that does not answer properly shows no limit', async () => {
  const web = await listen((socket) => socket.resume().end('HTTP/1.1 401 Unauthorized\r\n\r\n'));
  const hadoop = clientOf(web.address, { [`${RM}.webapp.address`]: web.address });
  expect(await hadoop.queueLimit('default')).toBeUndefined();
  expect(web.sockets).not.toEqual([]);
});
