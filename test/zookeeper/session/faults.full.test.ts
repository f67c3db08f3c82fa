// The faults of node-zookeeper-client, by the numbers that the source cites. Most are shown in the
// bare client first.
import { once } from 'node:events';
import zookeeper from 'node-zookeeper-client';
import { expect, test } from 'vitest';
import { digestAcl, MAX_CALL_BYTES } from '../../../lib/zookeeper/session.ts';
import { Ephemeral } from '../../../lib/zookeeper/session/ephemeral.ts';
import { watchData } from '../../../lib/zookeeper/session/watch.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { ZOOKEEPER } from '../../support/zookeeper.ts';
import {
  bareClient,
  code,
  held,
  newBareClient,
  newSession,
  next,
  SHORT_MS,
  stand,
  startChild,
  useZooKeeper,
} from './stage.ts';

const { CreateMode, Exception, State } = zookeeper;

describeWith(ZOOKEEPER, "the client's faults", () => {
  const stage = useZooKeeper();

  test('1: no handshake timeout', async () => {
    const proxy = await stage.proxy();
    proxy.set('silent');
    const bare = newBareClient(proxy.connect);
    const session = newSession({ connect: proxy.connect });
    await expect.poll(proxy.accepted).toBeGreaterThanOrEqual(2);
    proxy.set('up');
    await session.whenConnected();
    expect(bare.getState()).toBe(State.DISCONNECTED);
  });

  test('2: no read timeout', async () => {
    const { proxy, session, other, root } = await stage.scene({ timeoutMs: SHORT_MS });
    const bare = await bareClient(proxy.connect, { sessionTimeout: SHORT_MS });
    const ours = stand(session, root);
    await expect.poll(() => ours.first).toBe(true);
    const overlaps = [];
    stand(other, root, { onChange: () => overlaps.push(ours.told.at(-1)) });

    proxy.set('dropping');
    await expect(session.get(root)).rejects.toEqual(code('CONNECTION_LOSS'));
    expect(session.connected).toBe(false);
    await expect.poll(() => overlaps).toEqual([false]);
    expect(bare.getState()).toBe(State.SYNC_CONNECTED);
  });

  test('3: no word of expiry after a wipe', async () => {
    const { proxy, session, root, path } = await stage.scene();
    const bare = await bareClient(proxy.connect);
    for (let write = 0; write < 100; write++) await bare.call('setData', root, Buffer.from('x'));
    let expired = false;
    bare.on('expired', () => (expired = true));
    const seen = [];
    watchData(session, path, (data) => seen.push(data));
    const hold = new Ephemeral(session, path, 'held');
    const election = stand(session, `${root}/queue`);
    await expect.poll(() => election.first && seen.at(-1)).toBe('held');

    const renewed = next(session, 'renewed');
    await stage.zk.restart(0, { wipe: true });
    await renewed;
    // The election makes the parent that the hold waits for.
    await held(hold);
    await session.set(path, 'changed');
    await expect.poll(() => seen.at(-1)).toBe('changed');
    await expect.poll(() => election.told).toEqual([true, false, true]);
    expect([expired, bare.getState()]).toEqual([false, State.DISCONNECTED]);
  });

  test('4: version 0 in a transaction means any version', async () => {
    const { session, path } = await stage.scene();
    await session.create(path);
    await session.set(path, 'version 1');
    const bare = await bareClient(stage.zk.connect);
    const error = await new Promise((done) => bare.transaction().check(path, 0).commit(done));
    expect(error).toBeNull();

    for (const op of ['check', 'set', 'remove']) {
      await expect(session.multi([{ op, path, data: '', version: 0 }])).rejects.toEqual(
        code('BAD_VERSION'),
      );
    }
    await expect(session.set(path, '', 0)).rejects.toEqual(code('BAD_VERSION'));
    await expect(session.remove(path, 0)).rejects.toEqual(code('BAD_VERSION'));
    expect((await session.get(path)).data).toBe('version 1');
  });

  test('5: half a reply breaks the next connection', async () => {
    const { proxy, session, path } = await stage.scene();
    await session.create(path, 'whole');
    const { id } = session;
    void proxy.halveReply('get');
    expect((await session.retrying(() => session.get(path))).data).toBe('whole');
    expect([session.id, proxy.count('get')]).toEqual([id, 2]);

    const bare = await bareClient(proxy.connect);
    const bareId = bare.getSessionId();
    void proxy.halveReply('create');
    await bare.call('create', `${path}/x`).catch(() => {});
    const broken = () => bare.thrown.length > 0 || !bare.getSessionId().equals(bareId);
    bare.on('expired', () => bare.thrown.push('a false expiry'));
    await expect.poll(broken).toBe(true);
  });

  test('6: calls made while disconnected wait without limit', async () => {
    const { proxy, session, other, path } = await stage.scene();
    proxy.set('down');
    await next(session, 'suspended');
    await expect(session.create(path)).rejects.toEqual(code('CONNECTION_LOSS'));
    proxy.set('up');
    await session.whenConnected();
    await session.create(`${path}-later`);
    expect(await other.exists(path)).toBeUndefined();
  });

  test('7: queued calls go out before the credentials', async () => {
    const auth = 'me:secret';
    const { proxy, session, path } = await stage.scene({ auth });
    await session.create(path, 'ours', { acl: digestAcl(auth) });
    const bare = newBareClient(stage.zk.connect);
    bare.addAuthInfo('digest', Buffer.from(auth));
    await expect(bare.call('getData', path)).rejects.toMatchObject({ code: Exception.NO_AUTH });

    for (const fault of [proxy.cut, proxy.expire, proxy.cut]) {
      const atOnce = new Promise((resolve) => {
        const stop = session.on('connected', () => (stop(), resolve(session.get(path))));
      });
      await fault();
      expect((await atOnce).data).toBe('ours');
    }
  });

  test('8: a lost reply leaves a ghost', async () => {
    const { proxy, session, other, root } = await stage.scene();
    void proxy.swallowReply('create');
    const election = stand(session, root);
    await expect.poll(() => election.first).toBe(true);
    expect(session.events).toContain('suspended');
    expect(await other.children(root)).toHaveLength(1);

    const bare = await bareClient(proxy.connect, { retries: 2 });
    void proxy.swallowReply('create');
    await bare.call('create', `${root}/bare-`, CreateMode.EPHEMERAL_SEQUENTIAL);
    expect(await other.children(root)).toHaveLength(3);
  });

  test('9: a client is finished by its expiry', async () => {
    const { proxy, session, root } = await stage.scene();
    const { id } = session;
    await proxy.expire();
    expect(await session.retrying(() => session.children(root))).toEqual([]);
    expect(session.id).not.toBe(id);
    expect(session.events).toEqual(['connected', 'suspended', 'renewed', 'connected']);

    const bare = await bareClient(proxy.connect);
    const ended = once(bare, 'expired').then(() => once(bare, 'disconnected'));
    await proxy.expire();
    await ended;
    await expect(bare.call('exists', root)).rejects.toMatchObject({
      code: Exception.CONNECTION_LOSS,
    });
  });

  test('10: close throws before the connection, and hangs without one', async () => {
    const { proxy, other, root } = await stage.scene();
    expect(() => newBareClient(proxy.connect).close()).toThrow();
    // A process exits by itself only if no socket or timer is left.
    const early = startChild(stage.zk.connect);
    const late = startChild(proxy.connect, root, 60_000);
    await expect.poll(() => late.lines).toEqual(['first true']);
    proxy.set('dropping');
    late.stdin.end();
    expect([await early.exited, early.lines]).toEqual([0, []]);
    expect([await late.exited, late.lines]).toEqual([0, ['first true', 'first false']]);
    expect(await other.children(root)).toHaveLength(1);
  });

  test('11: data near 1 MiB drops the connection', async () => {
    const { session, path } = await stage.scene();
    const most = 'x'.repeat(MAX_CALL_BYTES - 200);
    await session.create(path, most);
    const half = { op: 'set', path, data: 'é'.repeat(MAX_CALL_BYTES / 3) };
    await expect(session.set(path, 'x'.repeat(2 ** 20))).rejects.toEqual(code('TOO_LARGE'));
    await expect(session.multi([half, half])).rejects.toEqual(code('TOO_LARGE'));
    expect((await session.get(path)).data === most).toBe(true);
    expect(session.events).toEqual(['connected']);

    const bare = await bareClient(stage.zk.connect);
    await expect(bare.call('setData', path, Buffer.alloc(2 ** 20))).rejects.toMatchObject({
      code: Exception.CONNECTION_LOSS,
    });
  });

  test('12: a string is stored as no data', async () => {
    const { session, root, path } = await stage.scene();
    const bare = await bareClient(stage.zk.connect);
    await bare.call('create', `${root}/bare`, 'lost');
    expect((await session.get(`${root}/bare`)).data).toBe('');

    await session.create(path, 'kept 🐑');
    await session.multi([{ op: 'create', path: `${path}/child`, data: 'too' }]);
    expect(String(await bare.call('getData', path))).toBe('kept 🐑');
    expect(String(await bare.call('getData', `${path}/child`))).toBe('too');
  });
});
