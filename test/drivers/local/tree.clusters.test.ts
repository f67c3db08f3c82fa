// The hard cases of finding a container's processes, and of keeping the server's files from them.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readRecord } from '../../../lib/drivers/local/record.ts';
import { marksIn, newMark } from '../../../lib/drivers/supervisor/mark.ts';
import { needPrograms } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { Harness } from '../contract/harness.ts';
import { supervise } from '../supervisor/supervisor.ts';
import { localCluster } from './cluster.ts';

needPrograms('setsid');

const SLEEPER = 'echo $$; exec sleep 600';
const DAEMON = `(setsid env -i /bin/sh -c '${SLEEPER}' &)`;
const marksOf = (pid) => marksIn(readFileSync(`/proc/${pid}/limits`, 'utf8'));

test('every mark fits both limits, and a seed gives the same one', () => {
  for (const mark of [newMark('a'), ...Array.from({ length: 1000 }, () => newMark())]) {
    expect([mark.length, BigInt(mark) % 2048n]).toEqual([18, 0n]);
  }
  expect([newMark('a') === newMark('a'), newMark('a') === newMark('b')]).toEqual([true, false]);
});

test('a driver inside a container ends only its own containers, and they end with the outer', async () => {
  const [outer, inner] = [localCluster(), localCluster()];
  const script = `
    const { openLocalDriver } = await import('${join(import.meta.dirname, '../../../lib/drivers/local/local-driver.ts')}');
    const driver = await openLocalDriver({ dir: '${inner.dir}', hosts: 1, cwd: '${inner.dir}' });
    const common = { instance: 'web-0', ports: [] };
    const run = driver.attach({ app: 'inner', run: 'run-1' }, { report({ type, container, request }) {
      if (type === 'completed') console.log('ended');
      const command = process.env.DAEMON + ' | head -n 1 >' + request + (request === 'kept' ? '; sleep 600' : '');
      if (type === 'allocated') run.execute({ type: 'launch', container, command, env: {}, graceMs: 1000, ...common });
    } });
    for (const request of ['kept', 'brief'])
      run.execute({ type: 'request', request, role: 'web', priority: 1, memoryMb: 1, vcores: 1, hosts: [], relax: true, ...common });`;
  const h = new Harness(await outer.open({ cwd: import.meta.dirname }));
  const command = [process.execPath, '--import', 'tsx', '--input-type=module', '-e', script];
  const container = await h.start(command, { env: { DAEMON } });
  expect(await h.line(container)).toBe('ended');
  const pidOf = (name) => Number(readFileSync(join(inner.dir, name), 'utf8'));
  await expect.poll(() => pidOf('kept')).toBeGreaterThan(0);
  expect([pidOf('brief'), pidOf('kept')].map(isAlive)).toEqual([false, true]);
  expect(h.run.isLive(container)).toBe(true);
  expect(marksOf(pidOf('kept'))).toContain(readRecord(outer.folderOf(container)).launch.mark);

  h.release(container, 2000);
  await h.first('completed', container);
  expect(isAlive(pidOf('kept'))).toBe(false);
});

test.each([
  ['one hard limit, a daemon', 'ulimit -x 100', DAEMON],
  [
    'both, an orphan in the session',
    'ulimit -x 100 -m 9999999',
    `(timeout 900 sh -c '${SLEEPER}' &)`,
  ],
])('where the node has lowered %s is still found', async (_, lowering, escape) => {
  const before = ['bash', '-c', `${lowering}; exec "$@"`, 'bash'];
  const neighbour = supervise('a node', SLEEPER, { before });
  const [other] = await neighbour.lines();
  const c = supervise('a node', `${escape} | head -n 1`, { before });
  expect([await c.ended, c.file('said'), c.file('stderr')]).toEqual([0, 'left\n', '']);
  expect([c.file('stdout'), other].map(Number).map(isAlive)).toEqual([false, true]);
});

test('a zombie that nobody reaps holds up no ending', async () => {
  const cluster = localCluster();
  const h = new Harness(await cluster.open());
  const container = await h.start(SLEEPER);
  const [mark] = marksOf(await h.line(container));
  // The parent is a stranger, which never waits for its child.
  const script = `(ulimit -x ${mark}; exec sleep 0.1) & echo $!; exec sleep 600`;
  const parent = spawn('bash', ['-c', script]);
  onTestFinished(() => void parent.kill());
  const zombie = Number(await once(parent.stdout, 'data'));
  await expect.poll(() => isAlive(zombie)).toBe(false);
  expect(marksOf(zombie)).toEqual([mark]);
  h.release(container, 600_000);
  expect(await h.first('completed', container)).toMatchObject({ exitCode: 143, killed: false });
  expect(isAlive(parent.pid)).toBe(true);
});

test("the server's open files reach neither a program nor its probe", async () => {
  const cluster = localCluster();
  const { ClassicLevel } = await import('classic-level');
  const level = new ClassicLevel(join(cluster.dir, 'level'));
  await level.open();
  onTestFinished(() => level.close());
  const list = 'ls -l /proc/$$/fd/';
  expect(String(execFileSync('sh', ['-c', list]))).toContain('level/LOCK');
  const h = new Harness(await cluster.open());
  const ready = { command: `! ${list} | grep level/` };
  const container = await h.start(`${list}; echo over; exec sleep 600`, { ready });
  await h.first('ready', container);
  await expect.poll(() => h.output(container)).toContain('over');
  expect(await h.output(container)).not.toContain('level/');
});

test('what a probe hangs in or leaves outside its group is killed', async () => {
  const cluster = localCluster();
  const h = new Harness(await cluster.open());
  const command = `setsid sleep 600 & echo $! >>pids; [ -e tried ] && exit; : >tried; wait`;
  const container = await h.start(SLEEPER, { ready: { command } });
  await h.first('ready', container);
  expect(h.reason(container)).toBe('The probe took more than 5 s.');
  const pids = readFileSync(join(cluster.dir, 'pids'), 'utf8').split('\n').slice(0, 2);
  expect([...pids, await h.line(container)].map(Number).map(isAlive)).toEqual([false, false, true]);
});

test('a child that is forked as the stop begins is not spared', async () => {
  const h = new Harness(await localCluster().open());
  for (let round = 0; round < 5; round++) {
    const containers = await Promise.all(
      [1, 2, 3, 4, 5, 6].map(() => h.start('sleep 600; exit 1')),
    );
    await expect.poll(() => h.all('started', containers[0]), { interval: 1 }).toHaveLength(1);
    for (const container of containers) h.release(container, 600_000);
    for (const container of containers) await h.first('completed', container);
  }
  expect(h.all('completed').filter(({ killed }) => killed)).toEqual([]);
});

test('what a probe leaves with its output closed does not pile up', async () => {
  const h = new Harness(await localCluster().open());
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-probe-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const file = join(dir, 'pid');
  const leave = `setsid sh -c 'echo $$ >${file}; exec sleep 600' >/dev/null 2>&1 &`;
  const command = `[ -s ${file} ] || { ${leave} until [ -s ${file} ]; do sleep 0.01; done; }; exit 1`;
  const container = await h.start(SLEEPER, { ready: { command } });
  await expect.poll(() => h.reason(container)).toContain('code 1');
  const pid = Number(readFileSync(file, 'utf8'));
  await expect.poll(() => isAlive(pid)).toBe(false);
  expect(h.run.isLive(container)).toBe(true);
});
