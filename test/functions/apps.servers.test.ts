import { expect, test } from 'vitest';
import { ROUTES } from '../../functions/routes/all.ts';
import { expectProblem, grant, ok } from './api.ts';
import { onEachPlatform } from './platforms.ts';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

onEachPlatform((api) => {
  test('health and the description need no token', async () => {
    expect(await ok(api.send('GET', '/healthz'))).toEqual({ ok: true });
    const { openapi, paths } = await ok(api.send('GET', '/openapi.json'));
    expect(openapi).toBe('3.1.0');
    expect(Object.values(paths).flatMap(Object.keys)).toHaveLength(ROUTES.length);
  });

  test('PUT creates, does nothing when repeated, and updates', async () => {
    const spec = { roles: { web: { command: 'serve', instances: 2 } } };
    const created = await api.call('PUT', '/v1/apps/shop', spec);
    expect(created).toMatchObject({ status: 201, body: { name: 'shop', revision: 1 } });
    expect(created.body.roles.web).toMatchObject({ desired: 2, requested: 2 });

    const stored = await api.get('/v1/apps/shop/spec');
    for (const same of [spec, stored]) {
      expect(await api.call('PUT', '/v1/apps/shop', same)).toMatchObject({
        status: 200,
        body: { version: created.body.version, plan: { action: 'none' } },
      });
    }
    spec.roles.web.instances = 3;
    expect(await ok(api.call('PUT', '/v1/apps/shop', spec))).toMatchObject({
      revision: 2,
      run: created.body.run,
      plan: { action: 'update', changes: [{ key: 'roles.web.instances', from: 2, to: 3 }] },
    });
  });

  test('the ETag follows the spec alone, and If-Match lets one rival through', async () => {
    const app = await api.create();
    const etag = (await api.call('GET', `${app.path}/spec`)).headers.get('etag');
    await app.bringUp();
    await ok(app.post('flex', { roles: { web: 2 } }));
    const { headers } = await api.call('GET', app.path);
    expect(headers.get('etag')).toBe(etag);
    // A cache that went by that ETag would show an old status for ever.
    expect(headers.get('cache-control')).toBe('no-store');

    const put = (n, tag) =>
      api.call('PUT', app.path, { ...app.spec, env: { N: n } }, { 'if-match': tag });
    const rivals = await times(4, (n) => put(n, etag));
    expect(rivals.map(({ status }) => status).sort()).toEqual([200, 412, 412, 412]);
    expectProblem(await put(9, etag), 412, 'spec-changed', /If-Match/);
    const next = rivals.find(({ status }) => status === 200).headers.get('etag');
    expect((await ok(put(10, `"other", W/${next}`))).revision).toBe(3);
    expect((await ok(put(11, '*'))).revision).toBe(4);

    const { roles } = app.spec;
    const absent = await api.call('PUT', '/v1/apps/absent', { roles }, { 'if-match': '*' });
    expectProblem(absent, 412, 'spec-changed', /does not exist/);
  });

  test("a PUT's ETag is that of its own spec, even if another shares its commit", async () => {
    const app = await api.create();
    const replies = await times(6, (n) =>
      api.call('PUT', app.path, { ...app.spec, env: { N: n } }),
    );
    expect(new Set(replies.map(({ headers }) => headers.get('etag'))).size).toBe(6);
  });

  const rivalSpec = (n) => ({ env: { N: `${n}` }, roles: { web: { command: 'x', instances: 2 } } });

  test('If-None-Match lets one rival create the app', async () => {
    const put = (n) => api.call('PUT', '/v1/apps/new', rivalSpec(n), { 'if-none-match': '*' });
    const statuses = (await times(3, put)).map(({ status }) => status);
    expect(statuses.toSorted()).toEqual([201, 412, 412]);
    expectProblem(await put(9), 412, 'spec-changed', /new exists/);
    expect((await api.get('/v1/apps/new/spec')).env).toEqual({ N: `${statuses.indexOf(201)}` });
  });

  test("of rival starts from specs, one runs at its spec's sizes and the rest change nothing", async () => {
    const path = '/v1/apps/raced';
    const start = (n) =>
      api.call('POST', `${path}/start`, rivalSpec(n), { 'idempotency-key': `k${n}` });
    for (const revision of [1, 2]) {
      const rivals = await times(3, (n) => start(10 * revision + n));
      const statuses = rivals.map(({ status }) => status);
      expect(statuses.toSorted()).toEqual([200, 409, 409]);
      const winner = 10 * revision + statuses.indexOf(200);
      const { run } = await ok(start(winner));
      expect(await api.get(path)).toMatchObject({ run, revision, roles: { web: { desired: 2 } } });
      expect((await api.get(`${path}/spec`)).env).toEqual({ N: `${winner}` });
      await ok(api.call('POST', `${path}/flex`, { roles: { web: 5 } }));
      await ok(api.call('POST', `${path}/kill`));
    }
    expectProblem(
      await api.call('POST', `${path}/start`, { roles: {} }),
      422,
      'invalid-spec',
      /role/,
    );
    expectProblem(await api.call('POST', '/v1/apps/absent/start'), 404, 'not-found', /absent/);
  });

  test('a dry run shows the outcome and stores nothing', async () => {
    const roles = { web: { command: 'x', instances: 4 } };
    const fresh = await api.call('PUT', '/v1/apps/dry?dryRun=true', { roles });
    expect(fresh).toMatchObject({ status: 200, body: { plan: { action: 'create' } } });
    expectProblem(await api.call('GET', '/v1/apps/dry'), 404, 'not-found', /dry/);

    const app = await api.create();
    const before = await api.call('GET', app.path);
    const planned = await api.call('PUT', `${app.path}?dryRun=true`, { ...app.spec, roles });
    expect(planned.body.roles.web.desired).toBe(4);
    expect(planned.headers.get('etag')).toBe(before.headers.get('etag'));
    expect(await app.get()).toEqual(before.body);
  });

  test('the views follow an instance from request to ending', async () => {
    const app = await api.create({ web: { ports: ['http'] }, db: {} });
    const [request] = (await app.get('/requests?role=web')).requests;
    expect(request).toMatchObject({ instance: 'web-0', hosts: [], relax: true });

    const [container, ports] = ['pod/a%b?', { http: 8080 }];
    await app.tell({ ...grant(request), container, ports }, { type: 'started', container });
    const place = { role: 'web', host: 'h1', ports };
    expect((await app.get('/instances?role=web')).instances).toMatchObject([
      { name: 'web-0', index: 0, state: 'running', attempt: 1, revision: 1, container, ...place },
    ]);
    expect((await app.get('/endpoints')).endpoints).toMatchObject([{ address: 'h1', ...place }]);
    expect(await app.get()).toMatchObject({ state: 'running', progress: 50, degraded: true });

    const ending = { exitCode: 3, message: 'boom', logUrl: 'http://h1/log' };
    await app.tell({ type: 'completed', container, ...ending });
    const ended = await app.get(`/containers/${encodeURIComponent(container)}`);
    expect(ended).toMatchObject({ state: 'ended', cause: 'exited', ...ending });
    expect((await app.get('/containers')).containers).toEqual([ended]);
    expect((await app.get('/endpoints')).endpoints).toEqual([]);
  });

  test('flex sets, adds and removes by name, and restart releases', async () => {
    const app = await api.create({ web: { instances: 3 }, db: {} });
    const ids = await app.bringUp();
    const receipt = await ok(app.post('flex', { roles: { db: '+1' }, remove: ['web-1'] }));
    expect(receipt.roles).toEqual({ web: { desired: 2 }, db: { desired: 2 } });
    const { commands } = await app.tell();
    expect(commands.map(({ type }) => type).sort()).toEqual(['release', 'request']);

    await ok(app.post('restart', { instance: 'web-0' }));
    expect((await app.tell()).commands).toMatchObject([{ type: 'release', container: ids[0] }]);
  });

  test('stop, kill, start and DELETE', async () => {
    const app = await api.create();
    const [container] = await app.bringUp();
    expectProblem(await api.call('DELETE', app.path), 409, 'wrong-state', /Stop it/);
    expectProblem(await app.post('start'), 409, 'wrong-state', /running/);

    expect((await ok(app.post('stop'))).state).toBe('stopping');
    expect((await app.tell()).commands).toEqual([{ type: 'release', container, graceMs: 30_000 }]);
    await ok(app.post('kill'));
    expect((await app.tell()).commands).toEqual([{ type: 'release', container, graceMs: 0 }]);
    const last = await app.tell({ type: 'completed', container, exitCode: 137 });
    expect(last.commands).toMatchObject([{ type: 'finish', state: 'killed' }]);
    await app.tell({ type: 'rm-ended', state: 'killed' });
    expect((await app.poll({ all: true })).apps).toEqual([]);

    const { run } = await ok(app.post('start'));
    expectProblem(await app.hook({}), 409, 'wrong-run', run);
    expect((await ok(app.post('stop'))).state).toBe('stopped');
    expect((await api.call('DELETE', app.path)).status).toBe(204);
    expectProblem(await api.call('DELETE', app.path), 404, 'not-found', app.name);
    expectProblem(await app.hook({ run }), 404, 'not-found', app.name);
  });

  test('an Idempotency-Key makes repeats one order, even at the same time', async () => {
    const app = await api.create({ web: {}, db: {} });
    const key = { 'idempotency-key': 'k1' };
    const flex = (roles) => app.post('flex', { roles }, key);
    const receipts = await times(6, () => ok(flex({ web: '+1', db: 2 })));
    await ok(app.post('flex', { roles: { web: '+10' } }));
    receipts.push(await ok(flex({ db: 2, web: '+1' })));
    expect(receipts).toEqual(Array(7).fill(receipts[0]));

    expectProblem(await flex({ web: '+2', db: 2 }), 422, 'key-reused', /Idempotency-Key/);
    expectProblem(await app.post('stop', {}, key), 422, 'key-reused', /Idempotency-Key/);
    expect((await app.get()).roles.web.desired).toBe(12);

    await ok(app.post('stop'));
    const starts = await times(3, () => ok(app.post('start', {}, { 'idempotency-key': 'k2' })));
    expect(starts.map(({ run }) => run)).toEqual(Array(3).fill((await app.get()).run));
  });

  test('concurrent relative flexes sum exactly', async () => {
    const app = await api.create({ web: { instances: 20 } });
    await times(20, async (i) => {
      const flex = () =>
        app.post('flex', { roles: { web: i % 2 ? '+3' : '-1' } }, { 'idempotency-key': `k${i}` });
      // On a busy machine a writer may lose every race until its deadline, and is told to repeat.
      let reply = await flex();
      while (reply.status === 503) reply = await flex();
      await ok(reply);
    });
    expect((await app.get()).roles.web).toMatchObject({ desired: 40, requested: 40 });
  });

  test('lists come in pages that miss and repeat nothing', async () => {
    const app = await api.create({ web: { instances: 4 }, db: { instances: 3 } });
    const expectPages = async (list) => {
      const pages = await app.pages(list, 'limit=3');
      expect(pages.map(({ length }) => length)).toEqual([3, 3, 1]);
      expect(await app.pages(list)).toEqual([pages.flat()]);
    };
    await expectPages('requests');
    await app.bringUp();
    for (const list of ['instances', 'containers', 'endpoints']) await expectPages(list);
    expect(await app.pages('instances', 'role=db&limit=3')).toHaveLength(1);

    const history = await app.pages('history', 'limit=1');
    expect(history.length).toBeGreaterThan(2);
    expect(history.flat()).toEqual((await app.get('/history')).history);

    for (const name of ['zz', 'zz-a', 'zz0', 'zz_']) await api.create(undefined, name);
    const first = await api.get('/v1/apps?after=z&limit=2');
    const second = await api.get(`/v1/apps?after=${first.next}&limit=2`);
    const names = [first, second].map(({ apps }) => apps.map(({ name }) => name).join());
    expect([...names, second.next]).toEqual(['zz,zz-a', 'zz0,zz_', undefined]);
  });

  test('history waits for what is new', async () => {
    const app = await api.create();
    const { next } = await app.get('/history');
    const held = app.get(`/history?after=${next}&waitMs=600000`);
    expect(await app.get(`/history?after=${next}&waitMs=100`)).toEqual({ history: [] });
    await ok(app.post('flex', { roles: { web: 2 } }));
    expect((await held).history[0]).toMatchObject({ kind: 'flex' });
  });
});
