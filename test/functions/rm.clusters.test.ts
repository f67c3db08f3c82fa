import { expect, test } from 'vitest';
import { unreadable } from '../../lib/protocol/logs.ts';
import { until } from '../support/bin.ts';
import { expectProblem, grant, ok } from './api.ts';
import { onEachPlatform } from './platforms.ts';

onEachPlatform((api, platform) => {
  test('a poll lists a run until its commands are seen, and then waits for more', async () => {
    const app = await api.create();
    const listed = [{ app: app.name, run: app.run }];
    expect((await app.poll()).apps).toEqual(listed);
    const seen = { [app.name]: (await app.tell()).cursor };
    expect((await app.poll({ seen, all: true })).apps).toEqual(listed);

    const held = app.poll({ seen, waitMs: 600_000 });
    expect((await app.poll({ seen, waitMs: 100 })).apps).toEqual([]);
    await ok(app.post('flex', { roles: { web: 2 } }));
    expect((await held).apps).toEqual(listed);
    expect((await app.get()).rmHeardAt).toBeTypeOf('number');
  });

  test('a cancel keeps a run on the polls until a later call acknowledges it', async () => {
    const app = await api.create();
    const [{ request }] = (await app.tell()).commands;
    await ok(app.post('flex', { roles: { web: 0 } }));
    expect((await app.tell()).commands).toEqual([{ type: 'cancel', request }]);
    expect((await app.poll()).apps).toHaveLength(1);
    await app.tell();
    expect((await app.poll()).apps).toEqual([]);
  });

  test('a repeated call changes nothing, and a grant nobody asked for is released', async () => {
    const app = await api.create();
    const { commands, cursor } = await app.tell();
    const events = [grant(commands[0]), grant({ memoryMb: 1, vcores: 1 })];
    const first = await ok(app.hook({ after: cursor, events }));
    expect(first.commands.map(({ type }) => type).sort()).toEqual(['launch', 'release']);
    expect(await ok(app.hook({ after: cursor, events }))).toEqual(first);
    expect((await app.get()).surplus).toBe(1);
  });

  test('commands come in pages', async () => {
    const app = await api.create({ web: { instances: 1200 } });
    const pages = [await app.tell(), await app.tell(), await app.tell()];
    expect(pages.map(({ reset, more, commands }) => [reset, more, commands.length])).toEqual([
      [true, true, 1000],
      [false, false, 200],
      [false, false, 0],
    ]);
    const instances = pages.flatMap(({ commands }) => commands.map(({ instance }) => instance));
    expect(new Set(instances).size).toBe(1200);
  });

  test('a checkpoint larger than a commit and a page comes back whole, to its own run', async () => {
    const app = await api.create();
    const entries = Array.from({ length: 30 }, (_, i) => ({
      key: `k${10 + i}`,
      value: String(i).padEnd(60_000, 'x'),
    }));
    await ok(app.hook({ epoch: 2, checkpoint: [...entries, { key: 'k10' }] }));
    const ref = { app: app.name, run: (await app.get()).run };
    const first = await ok(api.hook('resume', ref));
    const second = await ok(api.hook('resume', { ...ref, after: first.next }));
    expect(second.next).toBeUndefined();
    expect([...first.checkpoint, ...second.checkpoint]).toEqual(entries.slice(1));
    expect((await api.hook('resume', { ...ref, epoch: 1 })).status).toBe(409);
    expect((await api.hook('resume', { ...ref, run: 'other' })).status).toBe(409);
  });

  test('epochs rise, and an app refuses one below the highest it has seen', async () => {
    const app = await api.create();
    const issue = async () => (await ok(api.hook('epoch', { cluster: app.name }))).epoch;
    expect((await Promise.all([issue(), issue(), issue()])).sort()).toEqual([1, 2, 3]);
    const { commands } = await ok(app.hook({ epoch: 3 }));
    const events = [grant(commands[0])];
    expectProblem(await app.hook({ epoch: 2, events }), 409, 'stale-epoch', /Epoch 2/);
    expectProblem(await app.hook({ run: 'old', events }), 409, 'wrong-run', /not old/);
    expect((await app.get('/containers')).containers).toEqual([]);
  });

  test.each([
    [1000, 'resume'],
    [1000, 'endpoints'],
    [2 ** 52, 'events'],
  ])('the epoch %d, never issued, fences only once at %s', async (own, hook) => {
    const app = await api.create();
    const issue = async () => (await ok(api.hook('epoch', { cluster: app.name }))).epoch;
    const first = await issue();
    await ok(app.hook({ epoch: own }));
    const call = { app: app.name, run: app.run, epoch: first };
    expectProblem(await api.hook(hook, call), 409, 'stale-epoch', /Epoch 1 /);

    expect(await issue()).toBe(own + 1);
    await ok(app.hook({ epoch: own + 1 }));
    expectProblem(await app.hook({ epoch: own }), 409, 'stale-epoch', /is stale/);
    expect(await issue()).toBe(own + 2);
  });

  test('an epoch that would leave none to issue after it is refused', async () => {
    const app = await api.create();
    for (const epoch of [2 ** 52 + 1, Number.MAX_SAFE_INTEGER]) {
      expectProblem(await app.hook({ epoch }), 400, 'bad-request', /never issued/);
      expectProblem(await app.hook({ epoch, run: 'old' }), 409, 'wrong-run', /not old/);
    }
    await ok(app.hook({ epoch: 1 }));
  });

  test('malformed events are rejected one by one', async () => {
    const app = await api.create();
    const good = grant((await app.tell()).commands[0]);
    const { rejected, commands } = await app.tell(
      null,
      { type: 'invented' },
      { ...good, host: 'a; b' },
      good,
      { type: 'started', container: 'stranger' },
      { type: 'progress', container: good.container, units: -1, busyMs: 0 },
    );
    expect(rejected.map(({ index }) => index)).toEqual([0, 1, 2, 4, 5]);
    expect(rejected.map(({ reason }) => reason).join()).toMatch(/type.*host.*stranger.*units/);
    expect(commands).toMatchObject([{ type: 'launch', container: good.container }]);
  });

  test('unknown fields and nulls are ignored at every level', async () => {
    const app = await api.create();
    const noise = { later: [1], constructor: 1, ['__proto__']: { epoch: 'x' } };
    const poll = await app.poll({ all: null, after: null, waitMs: null, seen: null, ...noise });
    expect(poll.apps).toHaveLength(1);
    const { commands } = await ok(app.hook({ epoch: null, events: null, checkpoint: null }));
    const events = [{ ...grant(commands[0]), priority: null, ports: null, ...noise }];
    const reply = await ok(app.hook({ events, ...noise }));
    expect(reply).toMatchObject({ rejected: [], commands: [{ type: 'launch' }] });
  });

  test('a detail that is of no use does not lose its event', async () => {
    const app = await api.create();
    const granted = grant((await app.tell()).commands[0]);
    const { container } = granted;
    const useless = { logUrl: 'x'.repeat(2000), at: 1.8e18 };
    await app.tell(granted, { type: 'started', container, ...useless });
    const { state, startedAt } = await app.get(`/containers/${container}`);
    expect(state).toBe('running');
    expect(startedAt).toBeLessThanOrEqual(Date.now());
    await app.tell({ type: 'completed', container, exitCode: 1, cause: 'new', ...useless });
    expect(await app.get(`/containers/${container}`)).toMatchObject({ cause: 'exited' });
  });

  async function expectEscalationBy(tick) {
    const app = await api.create({ web: { placement: { escalateAfter: '500ms' } } });
    const [container] = await app.bringUp();
    const { commands } = await app.tell({ type: 'completed', container, exitCode: 1 });
    expect(commands).toMatchObject([{ type: 'request', hosts: ['h1'], relax: false }]);
    const request = async () => (await app.get('/requests')).requests[0];
    const { escalateAt = 0 } = await request();
    await until('the escalation to fall due', () => Date.now() > escalateAt);
    // Node has a timer of its own, which may come first.
    if (platform === 'workerd') expect((await request()).placement).toBe('placed');
    await tick();
    expect(await request()).toMatchObject({ placement: 'escalated', relax: true });
    expect((await app.tell()).commands.map(({ type }) => type)).toEqual(['cancel', 'request']);
  }

  test('POST /v1/ticks escalates', () =>
    expectEscalationBy(() => ok(api.call('POST', '/v1/ticks'))));

  test('a poll escalates', () => expectEscalationBy(() => ok(api.hook('poll', { cluster: 'c' }))));

  if (platform === 'workerd') {
    test('the scheduled handler escalates', () => expectEscalationBy(api.server.runScheduled));
  }

  /** Reads logs while playing a sidecar that has `output`, the stdout of each container. */
  async function readLogs(app, query, output) {
    let page;
    const reading = app.get(`/logs?${query}`).then((body) => (page = body));
    await until('the logs', async () => {
      for (const { id, reads, tailBytes } of (await app.poll()).logs ?? []) {
        const chunks = reads.map(({ container, stream, offset }) => {
          if (output[container] instanceof Error) {
            return unreadable({ container, stream, offset }, output[container].message);
          }
          const all = stream === 'stdout' ? output[container] : '';
          return { container, stream, text: all.slice(offset ?? -tailBytes), offset: all.length };
        });
        await ok(api.hook('logs', { id, chunks }));
      }
      return page;
    });
    await reading;
    return { ...page, texts: page.logs.map((log) => `${log.attempt}: ${log.text}`) };
  }

  test('logs name what cannot be read, and a follower still gets to the next attempt', async () => {
    const app = await api.create();
    const [first] = await app.bringUp();
    const { next } = await readLogs(app, 'tailBytes=3', { [first]: 'one' });
    const output = { [first]: new Error('Its node is silent.') };
    const unread = [{ container: first, reason: 'Its node is silent.' }];
    expect(await readLogs(app, `after=${next}`, output)).toMatchObject({ next, unread });

    await app.tell({ type: 'completed', container: first, cause: 'host-lost' });
    const [second] = await app.bringUp();
    const page = await readLogs(app, `after=${next}`, { ...output, [second]: 'two' });
    expect(page).toMatchObject({ texts: ['2: two'], unread });
  });

  test('a follower whose first read fails still begins with the tail', async () => {
    const app = await api.create();
    const [first] = await app.bringUp();
    const silent = { [first]: new Error('Its node is silent.') };
    let { next } = await readLogs(app, 'tailBytes=3', silent);
    ({ next } = await readLogs(app, `tailBytes=3&after=${next}`, silent));
    const page = await readLogs(app, `tailBytes=3&after=${next}`, { [first]: 'one two' });
    expect(page.texts).toEqual(['1: two']);
    const more = await readLogs(app, `tailBytes=3&after=${page.next}`, {
      [first]: 'one two three',
    });
    expect(more.texts).toEqual(['1:  three']);
  });

  test('logs give the tail, and then follow an instance across attempts', async () => {
    const app = await api.create();
    const [first] = await app.bringUp();
    const output = { [first]: 'one two' };
    let page = await readLogs(app, 'tailBytes=3', output);
    expect(page.texts).toEqual(['1: two']);

    await app.tell({ type: 'completed', container: first, exitCode: 1 });
    const [second] = await app.bringUp();
    Object.assign(output, { [first]: 'one two three', [second]: 'four' });
    // A follower of an ended run stops at the first empty page, so none may come early.
    for (const texts of [['1:  three'], ['2: four'], []]) {
      page = await readLogs(app, `after=${page.next}`, output);
      expect(page.texts).toEqual(texts);
    }
    const old = await readLogs(app, `container=${first}`, output);
    expect(old.texts).toEqual(['1: one two three']);
  });

  test('logs need a sidecar only once there is a container', async () => {
    const app = await api.create();
    // The wait is shortened, or this would never return.
    expect(await app.get('/logs?waitMs=600000')).toMatchObject({ logs: [], omitted: 0 });
    await app.bringUp();
    expectProblem(await api.call('GET', `${app.path}/logs`), 504, 'no-answer', /No sidecar/);
    expect((await app.poll()).logs).toBeUndefined();
  });
});
