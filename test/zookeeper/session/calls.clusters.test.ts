import { expect, test } from 'vitest';
import { digestAcl, sequenceOf, WORLD_READABLE } from '../../../lib/zookeeper/session.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { ZOOKEEPER } from '../../support/zookeeper.ts';
import { watchChildren } from './children.ts';
import { code, newSession, stand, useZooKeeper } from './stage.ts';

describeWith(ZOOKEEPER, 'a session', () => {
  const stage = useZooKeeper();

  test('reads, writes and names what it refuses', async () => {
    const { session, root, path } = await stage.scene();
    expect([
      await session.get(path),
      await session.exists(path),
      await session.children(path),
    ]).toEqual([undefined, undefined, undefined]);
    await session.create(path, 'a', { mode: 'ephemeral' });
    expect(await session.set(path, 'b', 0)).toMatchObject({ version: 1, owner: session.id });
    expect(await session.exists(root)).toMatchObject({ childCount: 1, owner: undefined });

    for (const [call, name] of [
      [() => session.create(path), 'NODE_EXISTS'],
      [() => session.create(`${path}/x`), 'NO_CHILDREN_FOR_EPHEMERALS'],
      [() => session.set(`${path}/x`, ''), 'NO_NODE'],
      [() => session.remove(root), 'NOT_EMPTY'],
      [() => session.remove(path, 0.5), 'BAD_ARGUMENTS'],
      [() => session.create(`${root}/x`, '', { acl: [] }), 'INVALID_ACL'],
      [() => session.removeTree('/'), 'BAD_ARGUMENTS'],
      ...['', 'a', '/a/', '/a//b', '/a/..', '/a\n', '/🐑'].map((bad) => [
        () => session.get(bad),
        'BAD_ARGUMENTS',
      ]),
    ]) {
      await expect(call()).rejects.toEqual(code(name));
    }
    expect(session.events).toEqual(['connected']);
  });

  test('does all of a multi or none, and names the operation that failed', async () => {
    const { session, root, path } = await stage.scene();
    const create = { op: 'create', path };
    await expect(
      session.multi([create, { op: 'remove', path: `${root}/x` }, create]),
    ).rejects.toMatchObject({ code: 'NO_NODE', path: `${root}/x` });
    expect(await session.children(root)).toEqual([]);
    const numbered = { op: 'create', path: `${path}/n`, mode: 'persistent-sequential' };
    expect(await session.multi([create, numbered])).toEqual([path, `${path}/n0000000000`]);
  });

  test('makes and removes trees, also in a race', async () => {
    const { session, other, root, path } = await stage.scene();
    const leaves = ['a/b/c', 'a/b/d', 'e'].map((leaf) => `${path}/${leaf}`);
    await Promise.all(
      [session, other].flatMap((each) => leaves.map((leaf) => each.ensurePath(leaf))),
    );
    expect(await session.children(`${path}/a/b`)).toEqual(['c', 'd']);
    await Promise.all([session.removeTree(path), other.removeTree(path)]);
    expect(await session.children(root)).toEqual([]);
  });

  test('makes its chroot and keeps below it', async () => {
    const { other, root } = await stage.scene();
    const session = await stage.open({ connect: `${stage.zk.connect}${root}/a/b/` });
    const seen = [];
    watchChildren(session, '/', (names) => seen.push(names));
    const made = await session.create('/n-', '', { mode: 'ephemeral-sequential' });
    expect(await session.multi([{ op: 'create', path: '/m' }])).toEqual(['/m']);
    expect([made.slice(0, 3), sequenceOf(made)]).toEqual(['/n-', 0]);
    await expect.poll(() => seen.at(-1)).toEqual(['m', made.slice(1)]);
    expect(await other.children(`${root}/a/b`)).toEqual(seen.at(-1));

    await other.removeTree(root);
    await session.ensurePath('/again');
    expect(await other.children(`${root}/a/b`)).toEqual(['again']);
  });

  test('names a chroot that it may not make', async () => {
    const { other, path } = await stage.scene();
    await other.create(path, '', { acl: WORLD_READABLE });
    const session = newSession({ connect: `${stage.zk.connect}${path}/jail` });
    const election = stand(session, '/queue');
    const message = `The chroot ${path}/jail is missing and cannot be made`;
    await expect(session.whenConnected()).rejects.toThrow(message);
    await expect(session.get('/')).rejects.toThrow(message);
    expect(election.errors).toEqual([code('NO_AUTH')]);
    expect(session.lines).toEqual([expect.stringContaining(message)]);
  });

  test('keeps others out with a digest ACL', async () => {
    const auth = 'me:with:colons é';
    const { session, other, root, path } = await stage.scene({ auth });
    await session.ensurePath(`${path}/inner`, [...digestAcl(auth), ...WORLD_READABLE]);
    await session.create(`${root}/private`, 'x', { acl: digestAcl(auth) });
    const impostor = await stage.open({ auth: 'me:guess' });
    for (const stranger of [other, impostor]) {
      await stranger.ensurePath(`${path}/inner`);
      await expect(stranger.set(path, 'x')).rejects.toEqual(code('NO_AUTH'));
      await expect(stranger.ensurePath(`${path}/new`)).rejects.toEqual(code('NO_AUTH'));
      await expect(stranger.get(`${root}/private`)).rejects.toEqual(code('NO_AUTH'));
    }
    expect((await session.get(`${root}/private`)).data).toBe('x');
    const jailed = await stage.open({ connect: `${stage.zk.connect}${root}/private` });
    await expect(jailed.get('/')).rejects.toEqual(code('NO_AUTH'));
  });

  test('logs a line for the timeout, and two for an outage', async () => {
    const { proxy, session } = await stage.scene({ timeoutMs: 90_000 });
    expect(session.timeoutMs).toBe(60_000);
    proxy.set('down');
    await expect.poll(proxy.accepted).toBeGreaterThan(3);
    proxy.set('up');
    await session.whenConnected();
    expect(session.lines).toEqual([
      'ZooKeeper set the session timeout to 60000 ms, not 90000 ms.',
      expect.stringMatching(/^No connection to ZooKeeper \(.*127\.0\.0\.1/),
      'Connected to ZooKeeper.',
    ]);
  });

  test('takes its ephemerals with it when closed, and fails what waits', async () => {
    const { session, other, root, path } = await stage.scene();
    await session.create(path, '', { mode: 'ephemeral' });
    const waiting = session
      .retrying(async () => {
        for (;;) await session.get(root);
      })
      .catch((error) => error);
    await session.close();
    expect(await other.exists(path)).toBeUndefined();
    expect(await waiting).toEqual(code('CLOSED'));
    await expect(session.retrying(() => session.get(path))).rejects.toEqual(code('CLOSED'));
    expect([session.events, session.lines]).toEqual([['connected', 'closed'], []]);
  });

  test('bears error numbers that the client does not know', async () => {
    const [QUOTA_EXCEEDED, SESSION_MOVED] = [-125, -118];
    const { proxy, session, root } = await stage.scene();
    void proxy.failReply('set', QUOTA_EXCEEDED);
    const [refused, read] = await Promise.allSettled([session.set(root, 'x'), session.get(root)]);
    expect([refused.reason, read.value.data]).toEqual([code('REFUSED'), 'x']);
    expect(session.events).toEqual(['connected']);

    void proxy.failReply('get', SESSION_MOVED);
    await expect(session.get(root)).rejects.toEqual(code('CONNECTION_LOSS'));
    expect((await session.retrying(() => session.get(root))).data).toBe('x');
  });
});
