import { expect, test } from 'vitest';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { onZooKeeper } from './on-zookeeper.ts';
import { register, SHORT_MS, tracked } from './stage.ts';

describeWith(ZOOKEEPER, 'ranks', () => {
  const suite = onZooKeeper();

  test("SINGA's flaw 1: a newcomer after a death gets a rank of its own", async () => {
    const stage = suite.stage();
    const registry = stage.registry();
    const [a, b, c] = ['w-0', 'w-1', 'w-2'].map((instance) => stage.worker(instance));
    expect((await register(a)).rank).toBe(0);
    expect((await register(b)).rank).toBe(1);
    await a.close();
    expect((await register(c)).rank).toBe(2);

    expect(await b.lookup(0)).toBeUndefined();
    const peer = { rank: 1, instance: 'w-1', address: 'w-1#1', pid: process.pid };
    expect(await c.lookup(1)).toEqual({ ...peer, attempt: 1 });
    await expect.poll(() => registry.ranks.get(1)).toEqual({ ...peer, live: true });
    await expect
      .poll(() => registry.ranks.get(0))
      .toEqual({ rank: 0, live: false, instance: 'w-0' });
  });

  test.each([0, 1])("SINGA's flaw 2: losing the reply to write %i shifts no rank", async (nth) => {
    const stage = suite.stage();
    const worker = await stage.farWorker('w-0');
    await expect.poll(() => worker.proxy.count('get')).toBeGreaterThan(0);
    // An error number of 0 spoils nothing.
    if (nth === 1) void worker.proxy.failReply('multi', 0);
    const lost = worker.proxy.swallowReply('multi');
    stage.registry();
    expect((await register(worker)).rank).toBe(0);
    await lost;
    expect((await register(stage.worker('w-1'))).rank).toBe(1);
    expect(await (await stage.client()).children(stage.paths.tickets)).toHaveLength(2);
  });

  test("SINGA's flaw 4: after an expiry a rank comes back, and every wait goes on", async () => {
    const stage = suite.stage();
    const registry = stage.registry();
    const worker = await stage.farWorker('w-0', { sessionTimeoutMs: SHORT_MS });
    const registration = await register(worker);
    const peer = worker.waitForRank(1);
    const emptied = worker.emptied('g', { expect: 1 });
    await expect.poll(() => registry.ranks.get(0)?.live).toBe(true);

    worker.proxy.set('dropping');
    await expect.poll(() => registry.ranks.get(0).live).toBe(false);
    expect(registration.held).toBe(false);
    const other = stage.worker('w-1');
    await register(other);
    await (await other.join('g')).leave();

    worker.proxy.set('up');
    expect(await peer).toMatchObject({ instance: 'w-1' });
    expect(await emptied).toEqual({ finished: ['w-1'], crashed: [] });
    await expect.poll(() => registry.ranks.get(0).live && registration.held).toBe(true);
  });

  test("SINGA's flaw 5: long values are whole, and racing writers share no counter", async () => {
    const stage = suite.stage();
    stage.registry();
    const worker = stage.worker('w-0');
    const addresses = [99, 100, 101, 300].flatMap((n) => [
      'a|'.padEnd(n, 'x'),
      'é"'.padEnd(n, '羊'),
    ]);
    const all = await Promise.all(
      addresses.map((address, i) => worker.register({ address, name: `p${i}` })),
    );
    expect(all.map(({ rank }) => rank).sort()).toEqual([...addresses.keys()]);
    const found = await Promise.all(all.map(({ rank }) => worker.lookup(rank)));
    expect(found.map(({ address }) => address)).toEqual(addresses);
    await expect(worker.register({ address: 'x'.repeat(301) })).rejects.toThrow('1 to 300');
  });

  test('a replacement takes the rank at once, and an older attempt never gets it back', async () => {
    const stage = suite.stage();
    const registry = stage.registry();
    await register(stage.worker('w-0'));
    // Longer than the test waits for anything.
    const first = await stage.farWorker('w-1', { sessionTimeoutMs: 60_000 });
    const old = await register(first);
    first.proxy.set('down');

    const second = await register(stage.worker('w-1', { attempt: 2 }));
    expect(second.rank).toBe(1);
    const third = stage.worker('w-1', { attempt: 3 });
    expect((await register(third)).rank).toBe(1);
    await expect.poll(() => second.lost.reason?.code).toBe('superseded');
    await expect.poll(() => registry.ranks.get(1)?.address).toBe('w-1#3');

    await third.close();
    first.proxy.set('up');
    await expect.poll(() => old.lost.reason?.code).toBe('superseded');
    expect(old.held).toBe(false);
    await expect(register(first)).rejects.toThrow('Attempt 3 of w-1 has superseded attempt 1.');
    expect(await first.lookup(1)).toBeUndefined();
  });

  test('two processes with one name are refused, until the first lets go', async () => {
    const stage = suite.stage();
    stage.registry();
    const first = await register(stage.worker('w-0'));
    const twin = stage.worker('w-0');
    await expect(register(twin)).rejects.toMatchObject({ name: 'ClaimError', code: 'in-use' });
    expect(first.held).toBe(true);
    await first.release();
    expect(first.held).toBe(false);
    expect((await register(twin)).rank).toBe(0);
  });

  test('a wait ends with its signal or the worker, and makes no run', async () => {
    const stage = suite.stage();
    const worker = stage.worker('w-0');
    const stop = new AbortController();
    const waits = (signal) =>
      [
        register(worker, { signal }),
        worker.join('g', { signal }),
        worker.waitForRank(0, { signal }),
        worker.emptied('g', { expect: 0, signal }),
        worker.endpoints({ signal }),
      ].map(tracked);
    const [stopped, closed] = [waits(stop.signal), waits()];
    expect(await worker.lookup(0)).toBeUndefined();

    stop.abort(new Error('enough'));
    for (const { promise } of stopped) await expect(promise).rejects.toThrow('enough');
    expect(closed.filter(({ settled }) => settled)).toEqual([]);
    await worker.close();
    for (const { promise } of closed) await expect(promise).rejects.toThrow('closed');
    expect(await (await stage.client()).exists(stage.paths.app)).toBeUndefined();
  });
});
