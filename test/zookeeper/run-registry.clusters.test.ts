import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { MAX_REGISTRY_ENTRIES } from '../../lib/protocol/registry.ts';
import { runCredential } from '../../lib/zookeeper/access.ts';
import { sidecarPaths } from '../../lib/zookeeper/layout.ts';
import { listRuns, removeRun } from '../../lib/zookeeper/runs.ts';
import { digestAcl } from '../../lib/zookeeper/session.ts';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { onZooKeeper } from '../worker/on-zookeeper.ts';
import { endpointOf, fresh, register } from '../worker/stage.ts';
import { openShell } from './cli-shell.ts';

const AUTH = 'sidecar:a password for tests';

describeWith(ZOOKEEPER, "a run's registry", () => {
  const suite = onZooKeeper();
  const opened = async (stage, options) => {
    const registry = stage.registry(options);
    await expect.poll(() => registry.news.length).toBeGreaterThan(0);
    return registry;
  };

  test('it says all in a reset, in events of bounded size, and then only changes', async () => {
    const stage = suite.stage();
    const first = await opened(stage);
    expect(first.news).toEqual([{ reset: true, ranks: [], groups: [] }]);
    const worker = stage.worker('w-0');
    const names = Array.from({ length: 120 }, (_, i) => `p${i}`);
    const all = await Promise.all(names.map((name) => register(worker, { name })));
    await Promise.all(names.map((group) => worker.join(group)));

    const second = await opened(stage, { epoch: 2 });
    const shape = second.news.map(({ reset, ranks, groups }) => [
      reset,
      ranks.length + groups.length,
    ]);
    const most = MAX_REGISTRY_ENTRIES;
    expect(shape).toEqual([
      [true, most],
      [undefined, most],
      [undefined, 40],
    ]);
    await all[7].release();
    const gone = { rank: all[7].rank, live: false, instance: 'w-0' };
    await expect.poll(() => second.news.slice(3)).toEqual([{ ranks: [gone], groups: [] }]);
  });

  test('junk from a worker is never passed on, and stops nothing', async () => {
    const stage = suite.stage();
    const registry = await opened(stage);
    const client = await stage.client();
    const { owners, held, groups } = stage.paths;
    for (const name of ['0', '1', '007', '-1', '100000', 'x'])
      await client.create(`${owners}/${name}`, '{');
    const long = { process: 'w-8', attempt: 1, address: 'x'.repeat(301), pid: 0.5 };
    await client.create(`${held}/0`, JSON.stringify(long));
    await client.create(`${held}/1`, '', { acl: digestAcl('somebody:else') });
    for (const name of ['g', 'a b@w-0@1@live', 'g@w-0@0@live', 'g@w-0@1@gone', 'g@w-0@1@live@']) {
      await client.create(`${groups}/${name}`);
    }
    expect((await register(stage.worker('w-0'))).rank).toBe(2);
    await expect.poll(() => registry.ranks.get(2)?.live).toBe(true);
    expect([0, 1].map((rank) => registry.ranks.get(rank))).toEqual([
      { rank: 0, live: true },
      { rank: 1, live: true },
    ]);
    expect([registry.ranks.size, registry.groups.size, stage.logs]).toEqual([3, 0, []]);
  });

  test('a node that nobody else may read or delete holds up no rank and no endpoint', async () => {
    const stage = suite.stage();
    const registry = await opened(stage);
    const other = await stage.client({ auth: 'somebody:else' });
    const acl = digestAcl('somebody:else');
    await other.create(`${stage.paths.owners}/0`, '', { acl });
    await other.ensurePath(`${stage.paths.endpoints}/web-9@junk/below`, acl);
    await registry.close();

    const next = stage.registry({ epoch: 2 });
    next.setEndpoints([endpointOf('web-0')]);
    const worker = stage.worker('w-0');
    await expect.soft(register(worker)).resolves.toMatchObject({ rank: 1 });
    await expect.poll(() => next.ranks.get(1)?.live).toBe(true);
    expect(await worker.endpoints()).toEqual([endpointOf('web-0')]);
  });

  test('a sidecar that has been replaced does not bring back a run that has ended', async () => {
    const stage = suite.stage();
    const proxy = await stage.proxy();
    const old = await opened(stage, { session: stage.session({ connect: proxy.connect }) });
    proxy.set('down');
    const client = await stage.client();
    const { active } = sidecarPaths(stage.id.cluster);
    await client.ensurePath(active);
    await client.set(active, JSON.stringify({ url: 'http://sidecar-2.invalid', epoch: 2 }));
    await (await opened(stage, { epoch: 2 })).remove();

    proxy.set('up');
    await old.session.retrying(() => old.session.exists(active));
    // It waits for the step that the new connection began.
    await old.close();
    expect(await client.exists(stage.paths.app)).toBeUndefined();

    // The epochs start again if the store is new, and a dead sidecar's node stays for a while.
    const anew = stage.registry({ session: old.session });
    await old.session.exists(active);
    await client.remove(active);
    await expect.poll(() => anew.news.length).toBe(1);
  });

  test('endpoints outlast a failover, and only differences are written', async () => {
    const stage = suite.stage();
    const [web2, web10, db] = ['web-2', 'web-10', 'db-0'].map((name) => endpointOf(name));
    const first = stage.registry();
    first.setEndpoints([web10, web2, db]);
    const worker = stage.worker('w-0');
    expect(await worker.endpoints()).toEqual([db, web2, web10]);
    const changes = worker.watchEndpoints({ role: 'web' });
    const next = async () => (await changes.next()).value;
    expect(await next()).toEqual({ endpoints: [web2, web10], added: [web2, web10], removed: [] });

    const proxy = await stage.proxy();
    const session = stage.session({ connect: proxy.connect });
    const second = await opened(stage, { epoch: 2, session });
    expect(JSON.parse((await session.get(stage.paths.live)).data).epoch).toBe(2);
    // The sidecar that was replaced changes nothing, and the new one nothing until it knows all.
    first.setEndpoints([]);
    const cache = endpointOf('cache-0');
    second.updateEndpoints([cache], []);
    await expect.poll(() => worker.endpoints()).toEqual([cache, db, web2, web10]);

    const writes = () => proxy.count('create') + proxy.count('remove') + proxy.count('set');
    const before = writes();
    second.setEndpoints([cache, db, web2]);
    expect(await next()).toEqual({ endpoints: [web2], added: [], removed: [web10] });
    expect(writes() - before).toBe(1);
    const moved = endpointOf('web-2', 81);
    second.updateEndpoints([moved], [db.container]);
    await expect.poll(() => worker.endpoints()).toEqual([cache, moved]);

    await first.close();
    await second.close();
    expect(await session.exists(stage.paths.live)).toBeUndefined();
    expect(await worker.endpoints()).toEqual([cache, moved]);
  });

  test('two runs see nothing of each other, and are listed and swept apart', async () => {
    const cluster = fresh();
    const chroot = `/${fresh()}/below`;
    const stages = ['one', 'two'].map((run) => suite.stage({ cluster, run, chroot }));
    for (const [index, stage] of stages.entries()) {
      const registry = stage.registry();
      registry.setEndpoints([endpointOf('web-0', index)]);
      const worker = stage.worker(`w-${index}`);
      expect((await register(worker)).rank).toBe(0);
      expect(await worker.endpoints()).toEqual([endpointOf('web-0', index)]);
      await (await worker.join('g')).leave();
      expect((await worker.emptied('g', { expect: 1 })).finished).toEqual([`w-${index}`]);
      await registry.close();
    }
    const outside = await suite.stage().client();
    expect(await outside.exists(stages[0].paths.run)).toBeUndefined();
    expect(await outside.exists(chroot + stages[0].paths.run)).toBeDefined();

    const client = await stages[0].client();
    await client.ensurePath(`/herdwick/${cluster}/_sidecars/queue`);
    expect(await listRuns(client, cluster)).toEqual(
      ['one', 'two'].map((run) => ({ app: 'job', run })),
    );
    await removeRun(client, stages[0].id);
    expect(await listRuns(client, cluster)).toEqual([{ app: 'job', run: 'two' }]);
    await removeRun(client, stages[1].id);
    expect(await client.children(`/herdwick/${cluster}`)).toEqual(['_sidecars']);
  });

  test("with a credential, a worker writes only its own run's ranks and groups", async () => {
    const shared = { cluster: fresh(), auth: AUTH, chroot: `/${fresh()}` };
    const [stage, other] = [suite.stage(shared), suite.stage(shared)];
    const registry = stage.registry();
    registry.setEndpoints([endpointOf('web-0')]);
    await register(stage.worker('w-0'));
    const worker = stage.worker('w-0', { attempt: 2 });
    await register(worker);
    await (await worker.join('g')).leave();
    await expect.poll(() => registry.ranks.get(0)?.address).toBe('w-0#2');

    const { run, live, open, endpoints, groups, owners, held } = stage.paths;
    const refused = (call) => expect(call).rejects.toMatchObject({ code: 'NO_AUTH' });
    const credential = runCredential(AUTH, stage.id);
    for (const auth of [undefined, runCredential(AUTH, other.id), credential]) {
      const client = await stage.client({ auth });
      expect((await client.get(`${held}/0`)).data).toContain('w-0#2');
      for (const path of [run, endpoints]) await refused(client.create(`${path}/x`));
      await refused(client.set(live, '{}'));
      await refused(client.remove(open));
      if (auth === credential) continue;
      await refused(client.create(`${groups}/g@w-1@1@left`));
      await refused(client.set(`${owners}/0`, '{}'));
      await refused(client.remove(`${held}/0`));
    }
    const env = { HERDWICK_ZOOKEEPER_AUTH: runCredential(AUTH, other.id) };
    await refused(register(stage.worker('w-1', { env })));

    // A client that gives its nodes an ACL for itself alone does not keep the run from going.
    const client = await stage.client({ auth: credential });
    await client.ensurePath(`${groups}/mine/deeper`, digestAcl(credential));
    await registry.remove();
    expect(await client.exists(stage.paths.app)).toBeUndefined();
    expect(stage.logs).toEqual([]);
  });

  test("ZooKeeper's CLI reads the library's nodes, and follows docs/reference/znodes.md", async () => {
    const stage = suite.stage();
    const registry = stage.registry();
    registry.setEndpoints([endpointOf('web-0')]);
    const worker = stage.worker('ps-0');
    await register(worker);
    await worker.join('servers');
    const { run, endpoints } = stage.paths;
    const cli = await openShell(suite.zookeeper);
    try {
      const read = async (path) => JSON.parse(await cli.type(`get ${path}`, /^\{.*\}$/m));
      const holder = { process: 'ps-0', attempt: 1 };
      expect(await read(`${run}/ranks/owners/0`)).toEqual(holder);
      expect(await read(`${run}/ranks/names/ps-0`)).toEqual({ rank: 0 });
      expect(await read(`${run}/ranks/held/0`)).toMatchObject({ ...holder, address: 'ps-0#1' });
      expect(await read(`${run}/live`)).toEqual({ url: 'http://sidecar-1.invalid', epoch: 1 });
      const child = await cli.type(`ls ${endpoints}`, /web-0@\w+/);
      expect(await read(`${endpoints}/${child}`)).toEqual(endpointOf('web-0'));
      const marks = await cli.type(`ls ${run}/groups`, /\[servers.*\]/);
      expect(marks).toBe('[servers@ps-0@1@joined, servers@ps-0@1@live]');

      const manual = readFileSync('docs/reference/znodes.md', 'utf8');
      const [enter, leave] = [...manual.matchAll(/```text\n(.*?)\n```/gs)].map(([, text]) => text);
      let rank;
      const follow = async (lines) => {
        for (const line of lines.split('\n')) {
          const typed = line.replaceAll('$RUN', run).replaceAll('$RANK', rank);
          if (!line.startsWith('create -s')) void cli.type(typed);
          else rank = Number(await cli.type(typed, /(?<=Created .*@)\d{10}/));
        }
      };
      await follow(enter);
      const peer = { rank: 1, instance: 'worker-0', address: '10.0.0.7:9000' };
      expect(await worker.waitForRank(rank)).toEqual({ ...peer, attempt: 1 });
      await expect.poll(() => registry.ranks.get(1)).toEqual({ ...peer, live: true });
      await expect.poll(() => registry.groups.get('trainers')?.live).toBe(1);
      await follow(leave);
      const emptied = await worker.emptied('trainers', { expect: 1 });
      expect(emptied).toEqual({ finished: ['worker-0'], crashed: [] });
      expect((await register(stage.worker('worker-0', { attempt: 2 }))).rank).toBe(1);
    } finally {
      await cli.close();
    }
  });
});
