import { expect, test } from 'vitest';
import { Ephemeral } from '../../../lib/zookeeper/session/ephemeral.ts';
import { watchData } from '../../../lib/zookeeper/session/watch.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { ZOOKEEPER } from '../../support/zookeeper.ts';
import { held, code, next, SHORT_MS, stand, startChild, useZooKeeper } from './stage.ts';

/** Lets a whole session's time go by. */
async function outlast(timeoutMs) {
  const end = performance.now() + 1.5 * timeoutMs;
  await expect.poll(() => performance.now()).toBeGreaterThan(end);
}

describeWith(ZOOKEEPER, 'one server', () => {
  const stage = useZooKeeper();

  test('fault 3: down for longer than a session, it still has our nodes and our place', async () => {
    const timeoutMs = 6000;
    const { session, other, root, path } = await stage.scene({ timeoutMs });
    const hold = new Ephemeral(session, path, 'a');
    const ours = stand(session, `${root}/queue`);
    await expect.poll(() => ours.first && hold.held).toBe(true);
    const rival = stand(other, `${root}/queue`);
    const before = await other.exists(path);

    await stage.zk.kill();
    await outlast(timeoutMs);
    await stage.zk.start();
    await expect.poll(() => ours.told).toEqual([true, false, true]);
    await outlast(timeoutMs);
    expect([await session.exists(path), rival.told]).toEqual([before, []]);
    expect(session.events).not.toContain('renewed');
  });

  test('an idle session lives on its heartbeats', async () => {
    const session = await stage.open({ timeoutMs: SHORT_MS });
    await outlast(SHORT_MS);
    expect([session.connected, session.events]).toEqual([true, ['connected']]);
  });

  test('a call whose reply never comes fails, and the session lives', async () => {
    const { proxy, session, root } = await stage.scene({ timeoutMs: 6000 });
    void proxy.swallowReply('set', { keep: true });
    await expect(session.set(root, 'applied')).rejects.toEqual(code('CONNECTION_LOSS'));
    expect((await session.retrying(() => session.get(root))).data).toBe('applied');
    expect(session.events).not.toContain('renewed');
  });

  test('a partition that outlasts the session ends in a new one, with its ephemeral', async () => {
    const { proxy, session, other, path } = await stage.scene({ timeoutMs: SHORT_MS });
    const hold = new Ephemeral(session, path, 'a');
    await held(hold);
    proxy.set('dropping');
    await expect.poll(() => other.exists(path)).toBeUndefined();
    expect(hold.held).toBe(false);
    proxy.set('up');
    await held(hold);
    expect((await other.exists(path)).owner).toBe(session.id);
  });

  test('a resumed process does not believe its connection for a moment', async () => {
    const { other, root } = await stage.scene();
    const child = startChild(stage.zk.connect, root, SHORT_MS);
    await expect.poll(() => child.lines).toEqual(['first true']);
    const rival = stand(other, root);
    child.stdin.write('resumed\n');
    await expect.poll(() => rival.first).toBe(true);
    child.kill('SIGCONT');
    await expect
      .poll(() => child.lines)
      .toEqual(['first true', 'resumed: connected false, first false', 'first false', 'renewed']);
  });

  test('5,000 watches see a change, and another after an expiry', async () => {
    const { proxy, session, other, root } = await stage.scene();
    const paths = Array.from({ length: 5000 }, (_, index) => `${root}/${index}`);
    const seen = new Map();
    for (const path of paths) watchData(session, path, (data) => seen.set(path, data));
    const count = (wanted) => [...seen.values()].filter((data) => data === wanted).length;
    await expect.poll(() => count(undefined)).toBe(5000);
    await other.multi(paths.map((path) => ({ op: 'create', path, data: 'a' })));
    await expect.poll(() => count('a')).toBe(5000);
    await proxy.expire();
    await other.multi(paths.map((path) => ({ op: 'set', path, data: 'b' })));
    await expect.poll(() => count('b')).toBe(5000);
  });

  test('50,000 calls at once do not cost the connection', async () => {
    const session = await stage.open({ timeoutMs: SHORT_MS });
    const before = await stage.zk.received();
    await Promise.all(Array.from({ length: 50_000 }, () => session.exists('/')));
    expect(session.events).toEqual(['connected']);
    expect((await stage.zk.received()) - before).toBeGreaterThan(50_000);
  });

  test("ZooKeeper's own CLI reads what we write, and the other way round", async () => {
    const { session, path } = await stage.scene();
    await session.create(path, 'ours');
    expect(await stage.zk.cli('get', path)).toBe('ours');
    await stage.zk.cli('set', path, 'theirs');
    expect((await session.get(path)).data).toBe('theirs');
    await expect(stage.zk.cli('get', '/missing')).rejects.toThrow('does not exist');
  });
});

describeWith(ZOOKEEPER, 'an ensemble of three', () => {
  const stage = useZooKeeper({ servers: 3 });

  test('keeps sessions, holds, watches and the queue when it loses its leader, then its quorum', async () => {
    const { zk } = stage;
    const [session, other] = [await stage.open(), await stage.open()];
    const { id } = session;
    const seen = [];
    const hold = new Ephemeral(session, '/held', '');
    watchData(session, '/watched', (data) => seen.push(data));
    const ours = stand(session, '/queue');
    await expect.poll(() => ours.first && hold.held).toBe(true);
    const rival = stand(other, '/queue');
    await other.create('/watched');
    const before = await other.exists('/held');
    const recovered = async (data) => {
      await other.retrying(() => other.set('/watched', data));
      await expect.poll(() => [seen.at(-1), ours.first, hold.held]).toEqual([data, true, true]);
      expect(await other.retrying(() => other.exists('/held'))).toEqual(before);
      expect([session.id, rival.told]).toEqual([id, []]);
    };

    const leader = await zk.leader();
    await Promise.all([next(session, 'suspended'), zk.kill(leader)]);
    await recovered('a new leader');
    const successor = await zk.leader();
    expect(successor).not.toBe(leader);

    await Promise.all([next(session, 'suspended'), zk.kill(successor)]);
    expect(ours.first).toBe(false);
    await expect(session.set('/watched', '')).rejects.toEqual(code('CONNECTION_LOSS'));
    await zk.start(leader);
    await recovered('a quorum again');
    await zk.start(successor, { wipe: true });
    await recovered('all three');
  });
});
