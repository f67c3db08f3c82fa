import { expect, test } from 'vitest';
import { digestAcl, sequenceOf, WORLD_READABLE } from '../../lib/zookeeper/session.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { code, next, stand, useZooKeeper } from './session/stage.ts';

describeWith(ZOOKEEPER, 'an election', () => {
  const stage = useZooKeeper();

  /** Candidates that stand in order, each behind a proxy of its own. */
  async function queueOf(length) {
    const { other, path } = await stage.scene();
    const candidates = [];
    while (candidates.length < length) {
      const proxy = await stage.proxy();
      const session = await stage.open({ connect: proxy.connect });
      const election = stand(session, path);
      await expect.poll(() => proxy.count('get')).toBeGreaterThan(0);
      await session.exists(path);
      candidates.push(Object.assign(election, { proxy, session }));
    }
    const nodes = async () =>
      (await other.children(path)).sort((a, b) => sequenceOf(a) - sequenceOf(b));
    const firsts = () => candidates.map(({ first }) => first);
    return { other, path, candidates, nodes, firsts };
  }

  test('passes the lead down the queue, waking only the next', async () => {
    const { candidates, firsts } = await queueOf(4);
    const [a, b, c, d] = candidates;
    expect(firsts()).toEqual([true, false, false, false]);
    const listings = d.proxy.count('children');
    await b.close();
    await a.session.close();
    await expect.poll(firsts).toEqual([false, false, true, false]);
    await d.session.exists('/');
    expect(d.proxy.count('children')).toBe(listings);
    expect(candidates.map(({ told }) => told)).toEqual([[true, false], [], [true], []]);
    await c.close();
    await expect.poll(() => d.first).toBe(true);
  });

  test('steps down while suspended, and keeps its place', async () => {
    const { candidates, nodes } = await queueOf(2);
    const [a, b] = candidates;
    const before = await nodes();
    a.proxy.set('down');
    await next(a.session, 'suspended');
    expect(a.told).toEqual([true, false]);
    a.proxy.set('up');
    await expect.poll(() => a.told).toEqual([true, false, true]);
    expect([await nodes(), b.told]).toEqual([before, []]);
  });

  test.each([
    ['an expiry', ({ candidates }) => candidates[0].proxy.expire()],
    ['an expiry that left its node', ({ candidates }) => candidates[0].proxy.disown()],
    ['requeue', ({ candidates }) => candidates[0].requeue()],
    ['a deletion', async ({ other, path, nodes }) => other.remove(`${path}/${(await nodes())[0]}`)],
  ])('goes to the back after %s', async (_, act) => {
    const queue = await queueOf(2);
    const [a, b] = queue.candidates;
    await act(queue);
    await expect.poll(async () => (await queue.nodes()).map(sequenceOf)).toEqual([1, 2]);
    await expect.poll(queue.firsts).toEqual([false, true]);
    await b.close();
    await expect.poll(() => a.told).toEqual([true, false, true]);
  });

  test('leaves no ghost after a lost reply, even if closed meanwhile', async () => {
    const { proxy, session, other, root } = await stage.scene();
    void proxy.swallowReply('create');
    const election = stand(session, root);
    await expect.poll(() => election.first).toBe(true);
    expect(await other.children(root)).toHaveLength(1);

    const swallowed = proxy.swallowReply('create');
    const second = stand(session, root);
    await swallowed;
    proxy.set('down');
    await second.close();
    expect(await other.children(root)).toHaveLength(2);
    proxy.set('up');
    await expect.poll(() => other.children(root)).toHaveLength(1);
  });

  test('makes its path with its ACL, and tells a stranger why it cannot stand', async () => {
    const auth = 'me:secret';
    const { session, other, path: parent } = await stage.scene({ auth });
    const path = `${parent}/queue`;
    const ours = stand(session, path, { acl: [...digestAcl(auth), ...WORLD_READABLE] });
    await expect.poll(() => ours.first).toBe(true);
    const stranger = stand(other, path);
    await expect.poll(() => stranger.errors).toEqual([code('NO_AUTH')]);
    const [name] = await other.children(path);
    expect((await other.get(`${path}/${name}`)).data).toBe('me');
    for (const node of [parent, path, `${path}/${name}`]) {
      await expect(other.set(node, '')).rejects.toEqual(code('NO_AUTH'));
    }
  });
});
