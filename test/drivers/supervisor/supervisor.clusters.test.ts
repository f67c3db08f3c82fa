// What differs between the supervisor's forms and shells. tree-contract.ts has what every driver does.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeWith, needPrograms } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { FORMS, supervise } from './supervisor.ts';

needPrograms('dash', 'setsid');

const SLEEPER = 'echo $$; exec sleep 600';
const NODE = 'a node';
const node = (script) => [process.execPath, '-e', `setInterval(() => {}, 1e6); ${script}`];

const BUSYBOX = { name: 'busybox', probe: ['busybox', 'true'] } as const;

describeWith([BUSYBOX], 'the supervisor', () => {
  describe.each(Object.keys(FORMS))('on %s', (form) => {
    test('the program ignores no signal, even under nohup, and leads no group', async () => {
      const c = supervise(form, ['setsid', 'sh', '-c', SLEEPER], { before: ['nohup'] });
      const [pid] = await c.lines();
      expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/SigBlk:\s0+\nSigIgn:\s0+\n/);
      // The loader has a library open for a moment.
      const others = () => readdirSync(`/proc/${pid}/fd`).filter((fd) => /^[3-9]$/.test(fd));
      await expect.poll(others).toEqual([]);
      c.signal('SIGTERM');
      expect([await c.ended, c.file('said'), c.file('stderr')]).toEqual([143, '', '']);
    });

    test('what the command leaves is stopped, and told of', async () => {
      const c = supervise(form, `(setsid env -i sh -c '${SLEEPER}' &) | head -n 1; exit 3`);
      expect([await c.ended, c.file('said')]).toEqual([3, 'left\n']);
      expect(isAlive(Number(c.file('stdout')))).toBe(false);
    });

    test('a parent gets the signal first, its child at half the grace, and both SIGKILL', async () => {
      const hear = (name) => `process.on('SIGINT', () => console.log('${name}', Date.now()));`;
      const [program, ...args] = node(`${hear('child')} console.log(process.pid)`);
      const parent = `${hear('parent')} child_process.spawn('${program}', ${JSON.stringify(args)}, { stdio: 'inherit' })`;
      const c = supervise(form, node(parent), { graceMs: 2200, stopSignal: 'INT' });
      const [pid] = await c.lines();
      const asked = Date.now();
      c.signal('SIGTERM');
      expect([await c.ended, c.file('said'), isAlive(+pid)]).toEqual([137, 'killed\n', false]);
      const [, childAt] = /^\d+\nparent \d+\nchild (\d+)\n$/.exec(c.file('stdout'));
      expect(childAt - asked).toBeGreaterThan(1050);
    });

    test('a stop is never lost during the start', async () => {
      const began = performance.now();
      await supervise(form, SLEEPER).lines();
      const startMs = Math.min(performance.now() - began, 30);
      for (let step = 0; step < 15; step++) {
        const c = supervise(form, 'sleep 600; exit 1');
        for (const until = performance.now() + (startMs * step) / 15; performance.now() < until;);
        c.signal('SIGTERM');
        expect(await c.ended).toBe(143);
      }
    });
  });

  test("in a pod, the image's own stop signal is passed on", async () => {
    const program = node(`process.on('SIGQUIT', () => process.exit(6)); console.log('up')`);
    const c = supervise('a pod with dash', program);
    await c.lines();
    c.signal('SIGQUIT');
    expect(await c.ended).toBe(6);
  });
});

describe('on a node', () => {
  test('a signal that asks for no stop is passed on', async () => {
    const program = node(`process.on('SIGQUIT', () => console.log('dump')); console.log('up')`);
    const c = supervise(NODE, program);
    await c.lines();
    c.signal('SIGQUIT');
    expect(await c.lines(2)).toEqual(['up', 'dump']);
  });

  test('a hurry signal ends the grace', async () => {
    const c = supervise(NODE, `trap 'echo term' TERM; echo up; while :; do sleep 1; done`, {
      hurrySignal: 'QUIT',
    });
    await c.lines();
    c.signal('SIGTERM');
    await c.lines(2);
    c.signal('SIGQUIT');
    expect([await c.ended, c.file('said')]).toEqual([137, 'killed\n']);
  });

  test.each([true, false])('the witness kills all after SIGKILL (group: %s)', async (group) => {
    const neighbour = supervise(NODE, SLEEPER);
    const c = supervise(NODE, `(setsid env -i sh -c '${SLEEPER}' &); ${SLEEPER}`, {
      ready: { command: SLEEPER.replace(';', ' >probe;') },
    });
    await expect.poll(() => c.file('probe')).toContain('\n');
    const pids = [...(await c.lines(2)), c.file('probe')].map(Number);
    c.signal('SIGKILL', group);
    await expect.poll(() => c.file('said')).toBe('abandoned\n');
    await expect.poll(() => pids.map(isAlive)).toEqual([false, false, false]);
    expect(isAlive(Number((await neighbour.lines())[0]))).toBe(true);
  });

  test("a probe's reason has the code or the last line, and no secret", async () => {
    const command = `echo first; printf '  bad\\tkey %s \\n\\n' "$KEY" >&2; exit 4`;
    const secret = { env: { KEY: 'hu*sh' }, secrets: ['hu*sh'] };
    const c = supervise(NODE, SLEEPER, { ready: { command }, ...secret });
    await expect
      .poll(() => c.file('verdicts'))
      .toBe("unready\nunready The probe's command exited with code 4: bad key ***\n");

    const server = createServer((_, response) => response.writeHead(503).end());
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address();
    const http = { ports: { http: port }, ready: { http: '/' } };
    expect(await supervise(NODE, SLEEPER, http).ended).toBe(98);
    await once(server.close(), 'close');
    const web = supervise(NODE, SLEEPER, http);
    await expect
      .poll(() => web.file('verdicts'))
      .toContain(`The probe could not connect to 127.0.0.1:${port}: connection refused.\n`);
    server.listen(port, '127.0.0.1');
    await expect
      .poll(() => web.file('verdicts'))
      .toContain(`The probe got HTTP 503 from 127.0.0.1:${port}.\n`);
  });

  test('what a probe leaves is killed, and is not taken for the leavings of the program', async () => {
    const ready = { command: 'setsid sleep 600 >/dev/null 2>&1 & echo $! >>pids' };
    const c = supervise(NODE, 'until grep -qx ready verdicts; do sleep 0.05; done', { ready });
    expect([await c.ended, c.file('said')]).toEqual([0, '']);
    expect(isAlive(parseInt(c.file('pids')))).toBe(false);
  });
});

const UNSHARE = ['unshare', '--map-root-user', '--pid', '--mount-proc', '--kill-child'];

describeWith([{ name: 'PID namespaces', probe: [...UNSHARE, 'true'] }], 'as process 1', () => {
  test.each([
    [NODE, 'SIGTERM'],
    [NODE, 'SIGQUIT'],
    ['a pod with dash', 'SIGTERM'],
  ])('on %s, %s reaches the program', async (form, signal) => {
    const program = node(`process.on('${signal}', () => process.exit(6)); console.log('up')`);
    const c = supervise(form, program, { before: [...UNSHARE, 'setsid'] });
    await c.lines();
    process.kill(parseInt(readFileSync(`/proc/${c.pid}/task/${c.pid}/children`, 'utf8')), signal);
    expect([await c.ended, c.file('said')]).toEqual([6, '']);
  });
});
