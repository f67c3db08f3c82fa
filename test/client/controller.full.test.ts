import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Herdwick } from '../../lib/client/index.ts';
import { box, json, launches, living, livingNames, SLEEPER } from '../bin/workers.ts';
import { TOKEN } from '../support/bin.ts';
import { all } from './scripted.ts';

const WORKER = [process.execPath, join(import.meta.dirname, 'worker.js')];
const spec = (fields) => ({ name: 'app', roles: { web: { command: WORKER, ...fields } } });

/** The functions and a sidecar, each a process that can be killed and started again. */
async function site(fetch = globalThis.fetch) {
  const serve = (port) => box.serve(['--driver', 'none', '--port', port]);
  const sidecar = () =>
    box.start(['sidecar', '--driver', 'local', '--hosts', '2', '--host-memory', '1G']);
  const running = { functions: await serve('0'), sidecar: sidecar() };
  const { url, client } = running.functions;
  const over = new AbortController();
  onTestFinished(() => over.abort());
  // A test that fails must not leave calls that outlast the end of its servers.
  const onOutage = () => over.signal.throwIfAborted();
  return {
    herdwick: new Herdwick({ url, token: TOKEN, fetch, onOutage }),
    stored: async () => (await client.history('app', { limit: 10_000 })).history,
    async kill(which) {
      running[which].child.kill('SIGKILL');
      await running[which].ended;
    },
    async revive(which) {
      running[which] = which === 'sidecar' ? sidecar() : await serve(new URL(url).port);
    },
  };
}

/** Reads an iterator in the background. */
function collect(items) {
  const seen = [];
  const done = (async () => {
    for await (const item of items) seen.push(item);
  })();
  done.catch(() => undefined);
  return { seen, done };
}

describe('a controller, on real servers', () => {
  it('outlasts kill -9 of the functions and the sidecar, and loses and doubles nothing', async () => {
    let dieAfterFlex = false;
    let refusals = 0;
    const servers = await site(async (request) => {
      const response = await fetch(request).catch((error) => {
        if (request.method === 'POST') refusals++;
        throw error;
      });
      if (!dieAfterFlex || !request.url.includes('/flex')) return response;
      dieAfterFlex = false;
      await servers.kill('functions');
      throw new Error('The reply was lost');
    });
    const app = await servers.herdwick.start(spec({ ports: ['http'], restart: 'never' }));
    const history = collect(app.history());
    const endpoints = collect(app.endpoints());
    const logs = collect(app.logs({ from: 'web-0', tailBytes: Infinity }));
    const ended = app.ended();
    const output = () =>
      logs.seen
        .flatMap((page) => page.logs)
        .filter(({ stream }) => stream === 'stdout')
        .map(({ text }) => text)
        .join('');
    await expect.poll(output).toContain('1\n');

    dieAfterFlex = true;
    const grown = app.flex({ web: '+1' });
    await expect.poll(() => refusals).toBeGreaterThan(1);
    await servers.revive('functions');
    await grown;
    expect((await app.status()).roles.web).toMatchObject({ desired: 2, ready: 2 });

    await servers.kill('sidecar');
    const sent = app.send('ping', {}, { to: 'web-0' });
    const restarted = app.restart('web-1');
    await expect
      .poll(async () => (await servers.stored()).map(({ kind }) => kind))
      .toEqual(expect.arrayContaining(['message', 'restart']));
    await servers.kill('functions');
    await servers.revive('functions');
    await servers.revive('sidecar');
    await restarted;
    expect(await app.instances()).toMatchObject([{ attempt: 1 }, { attempt: 2, ready: true }]);
    expect((await sent).answers).toMatchObject([{ instance: 'web-0', state: 'succeeded' }]);

    box.file('quit-web-1', '');
    expect(await ended).toMatchObject({
      run: app.run,
      state: 'failed',
      diagnostics: expect.stringMatching(/web-1 exited with code 7/),
    });
    await Promise.all([history.done, endpoints.done, logs.done]);

    const stored = await servers.stored();
    expect(history.seen).toEqual(stored.slice(0, history.seen.length));
    expect(history.seen.map(({ kind }) => kind)).toContain('failed');
    for (const kind of ['flex', 'restart', 'message']) {
      expect(stored.filter((entry) => entry.kind === kind)).toHaveLength(1);
    }
    expect(launches().map(({ instance }) => instance)).toEqual(['web-0', 'web-1', 'web-1']);
    expect([endpoints.seen.some((set) => set.length === 2), endpoints.seen.at(-1)]).toEqual([
      true,
      [],
    ]);
    const counts = output().trimEnd().split('\n').map(Number);
    expect(counts).toEqual(counts.map((_, at) => at + 1));
  });

  it('sends messages, sets levels that later containers inherit, and reports resources', async () => {
    const { herdwick } = await site();
    const web = spec({ instances: 2, ports: ['http'], resources: { memory: '600Mi' } });
    const app = await herdwick.start(web, { wait: 'ready' });
    expect(await app.send('ping', { refuse: 'web-1' })).toMatchObject({
      succeeded: 1,
      failed: 1,
      answers: [
        { instance: 'web-0', result: { attempt: '1' } },
        { instance: 'web-1', error: 'Not me.' },
      ],
    });

    await app.setLogLevels({ root: 'debug', http: 'warn' }, { to: 'web' });
    await json('log-level', 'app', '--reset', 'http', '--to', 'web-0');
    await app.restart();
    expect(await box.herdwick('send', 'app', 'ping', 'refuse=web-1')).toMatchObject({
      code: 1,
      stdout: 'web-0  ok      {"attempt":"2","level":"debug"}\nweb-1  failed  Not me.\n',
    });

    await expect(app.flex({ web: 3 }, { timeoutMs: 0 })).rejects.toMatchObject({
      kind: 'timed-out',
    });
    const report = await app.report();
    expect(report).toMatchObject({
      held: { containers: 2, memoryMb: 1200, vcores: 2 },
      pending: { containers: 1, memoryMb: 600, vcores: 1 },
      hosts: [expect.any(String), expect.any(String)],
      services: { 'web.http': [{ instance: 'web-0' }, { instance: 'web-1' }] },
    });
    expect(report.roles.web.instances.map(({ logLevels }) => logLevels).slice(0, 2)).toEqual([
      { root: 'debug' },
      { root: 'debug', http: 'warn' },
    ]);
    expect(await app.ranks()).toEqual([]);

    await app.flex({ web: 0 });
    expect(living()).toEqual([]);
    expect((await app.stop()).state).toBe('stopped');
  });

  it('keeps to its own run, whatever became of it', async () => {
    const { herdwick, stored } = await site();
    const job = await herdwick.start(spec({ command: 'true', restart: 'never' }));
    await job.ended();

    const deaf = spec({ command: `trap '' TERM; ${SLEEPER}`, stop: { grace: '1h' } });
    const stubborn = await herdwick.start(deaf);
    await expect.poll(livingNames).toEqual(['web-0']);
    expect((await stubborn.stop({ killAfterMs: 200 })).state).toBe('killed');
    expect(living()).toEqual([]);

    const huge = spec({ resources: { memory: '2G' } });
    const never = await herdwick.start(huge, { timeoutMs: 300 }).catch((error) => error);
    expect(never).toMatchObject({ kind: 'timed-out', reasons: [expect.stringMatching(/^web: /)] });
    const abandoned = await herdwick.attach('app');

    const last = await herdwick.start(spec({ command: SLEEPER }));
    await expect(herdwick.start(deaf)).rejects.toMatchObject({ kind: 'wrong-state' });
    await expect(job.flex({ web: 0 })).rejects.toMatchObject({ kind: 'wrong-run' });
    const earlier = [await herdwick.attach({ run: job.run }), stubborn, abandoned];
    const endings = await Promise.all(earlier.map((each) => each.kill()));
    expect(endings.map(({ state }) => state)).toEqual(['succeeded', 'killed', 'killed']);
    expect(await last.status()).toMatchObject({ state: 'running', roles: { web: { desired: 1 } } });

    const histories = await Promise.all(
      [...earlier, last].map((each) => all(each.history({ follow: false }))),
    );
    expect(histories.map((entries) => entries.filter(({ kind }) => kind === 'run').length)).toEqual(
      [1, 1, 1, 1],
    );
    expect(histories.flat()).toEqual((await stored()).slice(0, histories.flat().length));
  });
});
