import { expect, onTestFinished, test } from 'vitest';
import { sidecarPaths } from '../../lib/zookeeper/layout.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { onZooKeeper } from './on-zookeeper.ts';
import { startSidecar } from './scripted-sidecar.ts';
import { register, SHORT_MS } from './stage.ts';

describeWith(ZOOKEEPER, 'groups and failovers', () => {
  const suite = onZooKeeper();
  const setUp = () => {
    const stage = suite.stage();
    const server = stage.worker('ps-0', { sessionTimeoutMs: SHORT_MS });
    return { stage, server, registry: stage.registry() };
  };

  test("SINGA's flaw 3: empty is not early when one leaves before the next joins", async () => {
    const { stage, server, registry } = setUp();
    const [one, two] = [1, 2].map((members) => server.emptied('g', { expect: members }));
    await (await stage.worker('w-0').join('g')).leave();
    await (await stage.worker('w-9').join('other')).leave();
    expect(await one).toEqual({ finished: ['w-0'], crashed: [] });

    const membership = await stage.worker('w-1').join('g', { name: 'gpu0' });
    await expect.poll(() => registry.groups.get('g')).toEqual({ live: 1, finished: 1, crashed: 0 });
    await membership.leave();
    expect(await two).toEqual({ finished: ['w-0', 'w-1.gpu0'], crashed: [] });
  });

  test("SINGA's flaw 3: empty is not missed, and a crash is not a finish", async () => {
    const { stage, server, registry } = setUp();
    const [a, b] = [stage.worker('w-0'), stage.worker('w-1')];
    await (await a.join('g')).leave();
    await b.join('g');
    await Promise.all([a.close(), b.close()]);
    const emptied = await server.emptied('g', { expect: 2, graceMs: 0 });
    expect(emptied).toEqual({ finished: ['w-0'], crashed: ['w-1'] });
    await expect.poll(() => registry.groups.get('g')).toEqual({ live: 0, finished: 1, crashed: 1 });
  });

  test('an older attempt speaks for nobody, and a member may join again', async () => {
    const { stage, server, registry } = setUp();
    const old = await stage.worker('w-0').join('g');
    const worker = stage.worker('w-0', { attempt: 2 });
    await (await worker.join('g')).leave();
    expect(await server.emptied('g', { expect: 1 })).toEqual({ finished: ['w-0'], crashed: [] });

    await worker.join('g');
    await expect(worker.join('g')).rejects.toMatchObject({ code: 'in-use' });
    await old.leave();
    await worker.close();
    await expect.poll(() => registry.groups.get('g')).toEqual({ live: 0, finished: 0, crashed: 1 });
  });

  test('a join that was given up can be made again at once', async () => {
    const { stage, registry } = setUp();
    const worker = await stage.farWorker('w-0');
    await register(worker);
    const stop = new AbortController();
    const lost = worker.proxy.swallowReply('multi');
    const first = worker.join('g', { signal: stop.signal });
    await lost;
    worker.proxy.set('down');
    stop.abort(new Error('enough'));
    await expect(first).rejects.toThrow('enough');

    const second = worker.join('g');
    worker.proxy.set('up');
    await second;
    await expect.poll(() => registry.groups.get('g')).toEqual({ live: 1, finished: 0, crashed: 0 });
  });

  test('a call that a paused sidecar holds moves to the one that ZooKeeper names', async () => {
    const stage = suite.stage();
    const messages = [];
    const [paused, standby] = [await startSidecar(messages), await startSidecar(messages)];
    for (const sidecar of [paused, standby]) onTestFinished(sidecar.close);
    const client = await stage.client();
    const { active } = sidecarPaths(stage.id.cluster);
    await client.ensurePath(active);
    await client.set(active, JSON.stringify({ url: paused.url, epoch: 1 }));

    const worker = stage.worker('w-0', { env: { HERDWICK_SIDECAR: paused.url } });
    let runs = 0;
    paused.fault = ({ path }) => path === '/v1/messages/a' && 'hang';
    paused.send('a', 'count');
    worker.listen({ onMessage: () => ++runs });
    await expect.poll(() => paused.calls.length).toBe(2);
    await client.set(active, JSON.stringify({ url: standby.url, epoch: 2 }));
    await expect.poll(() => standby.answers.get('a')).toEqual({ result: 1 });
    worker.progress({ units: 1, busyMs: 1 });
    await expect.poll(() => standby.reports.length).toBe(1);
    expect(paused.calls).toHaveLength(2);
  });
});
