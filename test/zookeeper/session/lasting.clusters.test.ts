import { expect, test } from 'vitest';
import { digestAcl, WORLD_READABLE } from '../../../lib/zookeeper/session.ts';
import { Ephemeral } from '../../../lib/zookeeper/session/ephemeral.ts';
import { watchData } from '../../../lib/zookeeper/session/watch.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { ZOOKEEPER } from '../../support/zookeeper.ts';
import { watchChildren } from './children.ts';
import { held, code, next, useZooKeeper } from './stage.ts';

const into = (list) => (value) => void list.push(value);

describeWith(ZOOKEEPER, 'watches and ephemerals', () => {
  const stage = useZooKeeper();

  test('a watch follows a node from before its birth to after its rebirth', async () => {
    const { proxy, session, other, path } = await stage.scene();
    const seen = [];
    watchData(session, path, into(seen));
    const missed = async () => {
      proxy.set('down');
      await other.set(path, 'missed');
      proxy.set('up');
    };
    for (const [act, expected] of [
      [() => {}, undefined],
      [() => other.create(path, 'a'), 'a'],
      [() => other.create(`${path}/x`), 'a'],
      [missed, 'missed'],
      [() => other.removeTree(path), undefined],
      [() => other.create(path, 'b'), 'b'],
      [() => proxy.expire().then(() => other.set(path, 'c')), 'c'],
    ]) {
      await act();
      await expect.poll(() => seen.slice(-1)).toStrictEqual([expected]);
    }
  });

  test('a watch costs one read a change, tells nothing twice, and none once stopped', async () => {
    const { proxy, session, other, root, path } = await stage.scene();
    const [seen, witness] = [[], []];
    const stop = watchData(session, root, into(seen));
    for (const data of ['', 'a', 'b']) {
      if (data) await other.set(root, data);
      await expect.poll(() => seen.at(-1)).toBe(data);
    }
    expect(proxy.count('get')).toBe(3);
    proxy.cut();
    await expect.poll(() => proxy.count('get')).toBe(4);
    await session.exists(root);
    stop();
    watchChildren(session, root, into(witness));
    await other.set(root, 'c');
    await other.create(path);
    await expect.poll(() => witness.at(-1)).toEqual(['node']);
    expect([seen, proxy.count('get')]).toEqual([['', 'a', 'b'], 4]);
  });

  test('a watch reports a refusal and a throwing listener, and goes on', async () => {
    const { session, other, path } = await stage.scene();
    await other.create(path, 'locked', { acl: digestAcl('some:body') });
    const seen = [];
    const listener = (data) => {
      seen.push(data);
      if (data === 'bad') throw new Error('my bug');
    };
    watchData(session, path, listener);
    await expect.poll(() => session.lines).toEqual([expect.stringContaining('(NO_AUTH)')]);
    await other.multi([
      { op: 'remove', path },
      { op: 'create', path, data: 'bad' },
    ]);
    await expect.poll(() => session.lines[1]).toBe('ZooKeeper: my bug');
    await other.set(path, 'good');
    await expect.poll(() => seen).toEqual(['bad', 'good']);
  });

  test('an ephemeral waits for its parent, and comes back after deletion and expiry', async () => {
    const { proxy, session, other, path: parent } = await stage.scene();
    const path = `${parent}/held`;
    let holdings = 0;
    const hold = new Ephemeral(session, path, 'a', { onHeld: () => holdings++ });
    await expect.poll(() => proxy.count('exists')).toBeGreaterThan(0);
    expect([hold.held, await other.exists(parent)]).toEqual([false, undefined]);
    await other.create(parent);
    await held(hold);

    await other.remove(path);
    await expect.poll(() => holdings).toBe(2);
    await proxy.expire();
    await expect.poll(() => holdings).toBe(3);
    expect(await other.get(path)).toMatchObject({ data: 'a', stat: { owner: session.id } });
    await hold.release();
    expect([hold.held, await other.exists(path)]).toEqual([false, undefined]);
  });

  test('an ephemeral knows its own node after a lost reply', async () => {
    const { proxy, session, path } = await stage.scene();
    const lost = [];
    void proxy.swallowReply('create');
    await held(new Ephemeral(session, path, 'a', { onLost: into(lost) }));
    expect([lost, proxy.count('create'), session.events.length]).toEqual([[], 1, 3]);
  });

  test('an ephemeral takes over what its own earlier session left, unasked', async () => {
    const { proxy, session, other, path } = await stage.scene();
    const [lost, owners] = [[], []];
    await held(new Ephemeral(session, path, 'a', { onLost: into(lost) }));
    watchData(other, path, (_, stat) => owners.push(stat?.owner));
    const { id } = session;
    await expect.poll(() => owners).toEqual([id]);
    proxy.disown();
    await next(session, 'renewed');
    await expect.poll(() => owners).toEqual([id, session.id]);
    expect(lost).toEqual([]);
  });

  test('an ephemeral replaces in one step, and the loser waits its turn', async () => {
    const { proxy, session, other, path } = await stage.scene();
    const [lost, seen] = [[], []];
    const holdAt = (each, epoch) =>
      new Ephemeral(each, path, String(epoch), {
        replaces: (data) => Number(data) < epoch,
        onLost: into(lost),
      });
    const older = holdAt(other, 1);
    await held(older);
    watchData(other, path, into(seen));
    const newer = holdAt(session, 2);
    await expect.poll(() => [lost, older.held, newer.held]).toEqual([['2'], false, true]);
    expect(proxy.count('remove')).toBe(0);
    expect(seen).not.toContain(undefined);

    await holdAt(await stage.open(), 0).release();
    expect((await other.get(path)).data).toBe('2');
    await newer.release();
    await held(older);
    expect((await other.get(path)).data).toBe('1');
  });

  test('a release in an outage takes effect after it, but spares a later one', async () => {
    const { proxy, session, other, root, path } = await stage.scene();
    const holds = [new Ephemeral(session, path, 'old'), new Ephemeral(session, `${root}/gone`, '')];
    await Promise.all(holds.map(held));
    const { created } = await other.exists(path);
    proxy.set('down');
    await next(session, 'suspended');
    await Promise.all(holds.map((hold) => hold.release()));
    const later = new Ephemeral(session, path, 'new');
    proxy.set('up');
    await held(later);
    await expect.poll(() => other.children(root)).toEqual(['node']);
    expect(await other.get(path)).toMatchObject({ data: 'new', stat: { created } });
  });

  test('an ephemeral reports a refusal once, and takes its place when it may', async () => {
    const { proxy, session, other, path } = await stage.scene();
    await other.create(path, '', { acl: WORLD_READABLE });
    const errors = [];
    const hold = new Ephemeral(session, `${path}/held`, '', { onError: into(errors) });
    await expect.poll(() => errors).toHaveLength(1);
    await expect.poll(() => proxy.count('create')).toBe(2);
    await other.multi([
      { op: 'remove', path },
      { op: 'create', path },
    ]);
    await expect.poll(() => hold.held).toBe(true);
    expect(errors).toEqual([code('NO_AUTH')]);
  });
});
