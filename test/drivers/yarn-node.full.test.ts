// What the node side of the YARN driver does on a real NM, beyond the contract of drivers.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { watchReadiness } from '../../lib/drivers/yarn/node/readiness.ts';
import { describeWith } from '../support/prerequisite.ts';
import { isAlive } from '../support/processes.ts';
import { startYarn, YARN } from '../support/yarn.ts';
import { startApp } from './yarn-node-app.ts';

const SLEEPER = 'echo $$; echo last words >&2; exec sleep 600';

describeWith(YARN, 'on a NodeManager', () => {
  for (const version of ['3.5.0', '3.3.6']) describeWith([], version, () => onVersion(version));
});

function onVersion(version) {
  let cluster, app;
  beforeAll(async () => {
    const set = {
      'yarn.nodemanager.pmem-check-enabled': 'true',
      'yarn.nodemanager.container-monitor.interval-ms': '200',
    };
    cluster = await startYarn({ version, nodes: 1, set });
    app = await startApp(cluster.confDir);
  });
  afterAll(async () => {
    app?.close();
    await cluster?.close();
  });

  test('nothing that the NM serves holds the command or its environment', async () => {
    const env = { HERDWICK_WORKER_TOKEN: 'hush-token', BIG: 'x'.repeat(100_000) };
    const command = ': hush-command; echo ${#HERDWICK_WORKER_TOKEN} ${#BIG}; sleep 600 & wait';
    const c = await app.start(command, { env, ready: { command: ': hush-probe' } });
    expect(await c.line()).toBe('10 100000');
    const base = `http://${c.at.httpAddress}/ws/v1/node/containers/${c.at.container}`;
    const get = async (url) => (await fetch(url)).text();
    const served = [await get(base)];
    await c.signal('term');
    served.push((await c.status()).diagnostics);
    const files = [...(await get(`${base}/logs`)).matchAll(/fileName(?:>|":")([\w.]+)/g)];
    for (const [, file] of files) served.push(await get(`${base}/logs/${file}`));
    expect(files.map(([, file]) => file)).toContain('launch_container.sh');
    expect(served.join()).not.toMatch(/hush|[A-Za-z0-9+/]{200}/);
    expect(await get(app.web.logUrl(c.at))).toContain('stderr');
  });

  test.each([
    ['exit 3', 3, undefined],
    ['seq 5000 >&2; echo the cause >&2; exit 3', 3, /^[\d\n]{980,}the cause$/],
    ['echo last words >&2; kill -KILL $$', 137, /^last words$/],
    ['echo last words >&2; kill -KILL 0', 137, /^last words$/],
    ['echo last words >&2; kill -TERM $$', 143, /^last words$/],
    ['echo Port 80 is taken >&2; exit 98', 98, /^Port 80 is taken$/],
    [['no-such-program'], 127, /^[^\n]*no-such-program: not found$/],
  ])('%j ends with its code and only its stderr', async (command, exitCode, message) => {
    const c = await app.start(command);
    const ending = await c.ending();
    console.log('DIAG', JSON.stringify(await c.status()).slice(-700));
    expect([ending.cause, ending.exitCode]).toEqual(['exited', exitCode]);
    expect(ending.message).toEqual(message && expect.stringMatching(message));
  });

  test.each([
    ['SIGTERM', (c) => c.signal('term'), 'exit 7', 7],
    ['SIGKILL', (c) => c.signal('kill'), '', 137],
    ['a stop', (c) => c.stop(), '', 137],
    ['a release', (c) => c.release(), '', undefined],
  ])('%s of our own is no failure', async (_, end, onTerm, exitCode) => {
    const c = await app.start(
      `trap '${onTerm}' TERM; echo $$; cat /proc/self/status >&2; sleep 600 & wait`,
    );
    const pid = Number(await c.line());
    await end(c);
    const ending = await c.ending(true);
    console.log(
      'DIAG',
      JSON.stringify(await c.status()).slice(-700),
      (await c.read('stderr')).text.match(/Sig(Blk|Ign).*/g),
    );
    expect([ending.cause, ending.exitCode, ending.message]).toEqual([
      'exited',
      exitCode,
      undefined,
    ]);
    await expect.poll(() => isAlive(pid)).toBe(false);
  });

  test('too much memory is told in one line, without the arguments, and then stderr', async () => {
    const hog = `/* hush */ console.error('last words'); globalThis.kept = Buffer.alloc(3e8, 1); setInterval(() => {}, 1e6)`;
    const c = await app.start([process.execPath, '-e', hog], { env: { TOKEN: 'secret' } }, 128);
    const { cause, message } = await c.ending();
    console.log('DIAG', JSON.stringify(await c.status()), message);
    expect(cause).toBe('out-of-memory');
    expect(message).toMatch(/^[^\n]*beyond the 'PHYSICAL' memory limit[^\n]*\nlast words$/);
    expect((await c.status()).diagnostics).not.toContain('secret');
  });

  test('a taken port is told from a failure', async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, cluster.hosts[0]);
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const { port } = server.address();
    const c = await app.start('echo ran', { ports: [{ name: 'http', port }] });
    const message = `Port ${port} (http) is taken on its node.`;
    expect(await c.ending()).toMatchObject({ cause: 'port-taken', message });
    expect((await c.read()).text).toBe('');
  });

  test('verdicts reach a watcher, and one that adopts the container', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'herdwick-ready-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const c = await app.start(SLEEPER, { ready: { command: ['test', '-e', join(dir, 'up')] } });
    const [first, adopter] = [[], []];
    onTestFinished(watchReadiness(app.web, c.at, false, (ready) => first.push(ready)));
    onTestFinished(watchReadiness(app.web, c.at, true, (ready) => adopter.push(ready)));
    await expect.poll(() => adopter).toEqual([false]);
    writeFileSync(join(dir, 'up'), '');
    await expect.poll(() => [first, adopter]).toEqual([[true], [false, true]]);
    await c.stop();
  });

  test('a follower of a fast writer misses and repeats nothing', async () => {
    const line = (n) => `${n} é😀\0 LogLength:1\nLogContents:\nEnd of LogType:stdout.\n`;
    const writer = `const line = ${line}; let n = 0;
      const timer = setInterval(() => {
        for (let i = 0; i < 200; i++) process.stdout.write(line(n++));
        if (n === 50_000) clearInterval(timer);
      }, 2)`;
    const c = await app.start([process.execPath, '-e', writer]);
    const whole = Array.from({ length: 50_000 }, (_, n) => line(n)).join('');
    let [text, offset] = ['', 0];
    while (offset < Buffer.byteLength(whole)) {
      const chunk = await c.read('stdout', offset, { waitMs: 2000 });
      expect(chunk.skipped).toBeUndefined();
      [text, offset] = [text + chunk.text, chunk.offset];
    }
    expect(text === whole).toBe(true);
  });

  test('big, binary and empty logs', async () => {
    const c = await app.start(`head -c 40000000 /dev/zero; printf 'a\\377b\\342\\202'`);
    await c.ending();
    const tail = await c.read('stdout', undefined, { tailBytes: 5 });
    expect(tail).toMatchObject({ text: 'a\ufffdb\ufffd', offset: 40_000_005 });
    const { text, skipped, offset } = await c.read('stdout', 0);
    expect([skipped, offset]).toEqual([40_000_005 - 16 * 2 ** 20, skipped + text.length]);
    expect(await c.read('stdout', undefined, { tailBytes: 0 })).toMatchObject({
      text: '',
      offset: 40_000_005,
    });
    expect(await c.read('stderr')).toMatchObject({ text: '', offset: 0 });
    const t = performance.now();
    for (let i = 0; i < 50; i++) await c.read('stderr');
    console.log('DIAG ms/read', (performance.now() - t) / 50);
  });
}
