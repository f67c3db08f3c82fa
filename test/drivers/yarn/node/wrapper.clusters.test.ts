import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { readlink } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  readCredentials,
  writeCredentials,
} from '../../../../lib/drivers/yarn/hadoop/credentials.ts';
import { refusalIn } from '../../../../lib/drivers/yarn/node/start-refusals.ts';
import { describeWith, needPrograms } from '../../../support/prerequisite.ts';
import { isAlive } from '../../../support/processes.ts';
import {
  ESCAPER,
  ESCAPERS_TOOLS,
  launch,
  pathOf,
  sessionMembers,
  SLEEPER,
  start,
  SUPERVISOR,
} from './wrapper.ts';

needPrograms('flock', 'setsid');

async function listen(address, handler = (request, response) => response.end(), port = 0) {
  const server = createServer(handler).listen(port, address);
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** A container at 127.0.0.2, whose port this process listens on once the check of ports is over. */
async function probed(ready, address, handler?) {
  const port = await listen('127.0.0.3');
  const env = { PORT_HTTP: `${port}`, HERDWICK_ADDRESS: '127.0.0.2' };
  const c = start(SLEEPER, { env, ports: ['http'], ready });
  const refused = `could not connect to 127.0.0.2:${port}: connection refused`;
  await expect.poll(() => c.file('readiness')).toContain(refused);
  await listen(address, handler, port);
  return { c, port };
}

test.each([
  ['a\0', {}, 'NUL'],
  ['true', { env: { A: '\0' } }, 'NUL'],
  [[], {}, 'empty'],
  ['true', { ready: { command: [''] } }, 'empty'],
  ['true', { env: { A: 'x'.repeat(2 ** 20) } }, 'the limit is 1024 KiB'],
])('%j cannot be launched (%#)', (command, fields, words) => {
  expect(() => launch(command, fields)).toThrow(words);
});

const LINUX = [{ name: 'Linux', probe: ['test', '-d', '/proc/self/fd'] }];

describeWith(LINUX, "a container's script", () => {
  test('arguments and environment arrive byte for byte', async () => {
    const odd = [
      '',
      ' a  b ',
      `'"\\`,
      '$HOME `id` $(id) * {{A}} <LOG_DIR>',
      'é😀\u0081\x01\x7f',
      'a\r\nb\n',
      '-n',
    ];
    const env = {
      A: odd.join(),
      BIG: 'é'.repeat(60_000),
      IFS: 'x',
      OPTIND: 'x',
      LC_ALL: 'no',
      PATH: '',
      hw_witness: 'w',
      'my.key-1': odd.join(),
    };
    const print = 'console.log(JSON.stringify([process.argv.slice(1), process.env]))';
    const c = start([process.execPath, '-e', print, '--', ...odd], { env });
    expect([await c.ended, c.file('stderr')]).toEqual([0, '']);
    const expected = expect.objectContaining({ ...env, HERDWICK_CONTAINER: 'c1' });
    expect(JSON.parse(c.file('stdout'))).toEqual([odd, expected]);
  });

  test('the program has no ignored signal or stray descriptor, and `ps` shows no secret', async () => {
    const c = start(SLEEPER, { env: { TOKEN: 'hush' }, ready: { command: 'true' } });
    const pid = await c.line();
    expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/SigBlk:\s0+\nSigIgn:\s0+\n/);
    // Some come from whatever runs the tests, and then this process has the same.
    const target = (process, fd) => readlink(`/proc/${process}/fd/${fd}`).catch(() => undefined);
    const descriptors = async () => {
      const own = [];
      for (const fd of readdirSync(`/proc/${pid}/fd`))
        if (Number(fd) < 3 || (await target(pid, fd)) !== (await target('self', fd))) own.push(fd);
      return own;
    };
    await expect.poll(descriptors).toEqual(['0', '1', '2']);
    expect(readFileSync(`/proc/${c.pid}/cmdline`, 'utf8')).not.toMatch(/hush|sleep/);
  });

  test.each([
    ['echo why >&2; exit 3', 3, /^why\n$/],
    ['kill -KILL $$', 137, /^$/],
    ['kill -INT $$', 130, /^$/],
    [['-no-such-program'], 127, /-no-such-program: not found/],
  ])('%j ends with its own code and stderr', async (command, code, stderr) => {
    const c = start(command, { ready: { command: 'false' } });
    expect([await c.ended, c.file('stderr')]).toEqual([code, expect.stringMatching(stderr)]);
    expect(sessionMembers(c.pid)).toEqual([]);
  });

  test('a launch that was cut short runs nothing, and is not quoted', async () => {
    const c = start('echo hush', {}, (tokens) => tokens.subarray(0, -40));
    expect([await c.ended, c.file('stdout')]).toEqual([126, '']);
    expect(c.file('stderr')).toMatch(/^herdwick: could not read the launch[^\n]*\n$/);
  });

  test('the launch is found among other secrets, whatever their bytes and order', async () => {
    const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    // It ends in the first byte of a character, which a reader of UTF-8 would join to the next.
    const odd = Buffer.concat([bytes, launch('echo another').tokens, Buffer.of(0, 0xe2)]);
    const c = start('echo mine', {}, (tokens) => {
      const { secrets } = readCredentials(tokens);
      const around = new Map([['before', odd], ...secrets, ['after', odd]]);
      return writeCredentials({ tokens: new Map(), secrets: around });
    });
    expect([await c.ended, c.file('stdout'), c.file('stderr')]).toEqual([0, 'mine\n', '']);
  });

  describe('SIGTERM', () => {
    test('reaches the program once, which ends when it likes', async () => {
      const program = `let terms = 0; setInterval(() => {}, 1e6);
        process.on('SIGTERM', () => console.log(++terms)).on('SIGHUP', () => process.exit(6 + terms));
        console.log(process.pid)`;
      const c = start([process.execPath, '-e', program]);
      const pid = Number(await c.line());
      c.signal('SIGTERM');
      await expect.poll(() => c.file('stdout')).toBe(`${pid}\n1\n`);
      process.kill(pid, 'SIGHUP');
      expect(await c.ended).toBe(7);
    });

    test('is never lost during the start', async () => {
      const began = performance.now();
      await start('true').ended;
      const startMs = performance.now() - began;
      for (let step = 0; step < 100; step++) {
        const c = start(['sleep', '600']);
        for (const until = performance.now() + (startMs * step) / 100; performance.now() < until;);
        c.signal('SIGTERM');
        expect(await c.ended).toBe(143);
        await expect.poll(() => sessionMembers(c.pid)).toEqual([]);
      }
    });

    test("leaves a shell's child the rest of the grace", async () => {
      const child = `trap 'sleep 2.3; echo done; exit' TERM; echo up; while :; do sleep 1; done`;
      const c = start(`(${child}) & wait`);
      await c.line();
      c.signal('SIGTERM');
      expect([await c.ended, c.file('stdout')]).toEqual([143, 'up\ndone\n']);
    });

    test('leaves the SIGKILL to the sidecar, as the grace may have been raised', async () => {
      const command = `trap 'sleep 0.5; echo saved; exit 7' TERM; echo up; while :; do sleep 0.05; done`;
      const c = start(command, { graceMs: 50 });
      await c.line();
      c.signal('SIGTERM');
      expect([await c.ended, c.file('stdout'), c.hasMark('killed')]).toEqual([
        7,
        'up\nsaved\n',
        false,
      ]);
    });

    test('gives up on children that outlast the command by the grace', async () => {
      const c = start(`(${ESCAPER}); exec sleep 600`, { graceMs: 50, tools: ESCAPERS_TOOLS });
      const pids = (await c.line()).split(' ').map(Number);
      c.signal('SIGTERM');
      expect([await c.ended, pids.filter(isAlive), c.hasMark('killed')]).toEqual([143, [], true]);
    });
  });

  test('`ended` is marked only once all have gone, though the whole group is killed', async () => {
    const c = start(`${ESCAPER}; wait`, { tools: ESCAPERS_TOOLS });
    const pids = (await c.line()).split(' ').map(Number);
    expect([pids.map(isAlive), c.hasMark('began'), c.hasMark('ended')]).toEqual([
      [true, true, true],
      true,
      false,
    ]);
    c.signal('SIGKILL');
    await expect.poll(() => c.hasMark('ended'), { interval: 1 }).toBe(true);
    expect(pids.filter(isAlive)).toEqual([]);
  });

  test('children that outlive the command are gone when the script ends, and no others', async () => {
    const neighbour = start(SLEEPER);
    const c = start(`trap '' TERM; sleep 600 & (sleep 600 &); exit 5`, { graceMs: 50 });
    expect([await c.ended, sessionMembers(c.pid), c.hasMark('left')]).toEqual([5, [], true]);
    expect(isAlive(Number(await neighbour.line()))).toBe(true);
  });

  test.each([
    ['while its program runs', `trap '' TERM; sleep 600 & echo up; wait`],
    ['during a stop', `trap '' TERM; sleep 600 & kill -TERM ${SUPERVISOR}; echo up; wait`],
    [
      'while it waits for leftovers',
      `(trap '' TERM; kill -TERM 0; while kill -0 $$; do sleep 0.01; done; echo up; sleep 600) & wait`,
    ],
  ])(
    'a supervisor that is killed %s takes its processes along, and no others',
    async (_, command) => {
      const neighbour = start(SLEEPER);
      const c = start(command, { ready: { command: 'sleep 600' } });
      await c.line();
      process.kill(c.pid, 'SIGKILL');
      await expect.poll(() => sessionMembers(c.pid)).toEqual([]);
      expect(isAlive(Number(await neighbour.line()))).toBe(true);
    },
  );

  test('a port that is taken at its own address keeps the program from running', async () => {
    const port = await listen('127.0.0.2');
    const at = (address) => ({
      ports: ['a-b'],
      env: { PORT_A_B: `${port}`, HERDWICK_ADDRESS: address },
    });
    const [taken, free] = [
      start('echo ran', at('127.0.0.2')),
      start('echo ran; exit 98', at('127.0.0.3')),
    ];
    expect(refusalIn('c1', await taken.ended, taken.file('stderr'))).toEqual({
      cause: 'port-taken',
      message: expect.stringContaining(`Port ${port} (a-b)`),
    });
    expect(refusalIn('c1', await free.ended, free.file('stderr'))).toBeUndefined();
    expect([taken.file('stdout'), free.file('stdout')]).toEqual(['', 'ran\n']);
  });

  test('data is not kept behind a link that somebody else may have made', async () => {
    const dataDir = mkdtempSync(join(tmpdir(), 'herdwick-data-'));
    onTestFinished(() => rmSync(dataDir, { recursive: true }));
    symlinkSync(dataDir, join(dataDir, 'herdwick-ann'));
    const c = start('echo ran', { data: true, dataDir });
    expect(refusalIn('c1', await c.ended, c.file('stderr'))).toEqual({
      cause: 'start-failed',
      message: expect.stringContaining('is a link'),
    });
    expect([c.file('stdout'), readdirSync(dataDir)]).toEqual(['', ['herdwick-ann']]);
  });

  describe('probes', () => {
    test('http follows the status, and takes three failures to give up', async () => {
      const statuses = [503, 404, 302, 500, 500, 500];
      const seen = [];
      const ready = { http: "/é %s'$x", port: 'http' };
      const { c, port } = await probed(ready, '127.0.0.2', (request, response) => {
        seen.push(request.url);
        response.writeEarlyHints({ link: '</a>; rel=preload' });
        response.writeHead(statuses[seen.length - 1] ?? 500).end('body');
      });
      const fall = `\nready\nunready The probe got HTTP 500 from 127.0.0.2:${port}.\n`;
      await expect.poll(() => c.file('readiness')).toContain(fall);
      expect(seen.slice(0, 6)).toEqual(statuses.map(() => "/%C3%A9%20%s'$x"));
    });

    test('port finds a program that listens only on loopback', async () => {
      const { c } = await probed({ port: 'http' }, '127.0.0.1');
      await expect.poll(() => c.file('readiness')).toMatch(/\nready\n$/);
    });

    test('a command has the environment, and what it hangs in or leaves is killed', async () => {
      const command = `sleep 600 & echo $! >>pids; [ -e "$A" ] && exit; : >"$A"; wait`;
      const c = start(SLEEPER, { env: { A: 'tried' }, ready: { command } });
      const verdicts = 'unready\nunready The probe took more than 5 s.\nready\n';
      await expect.poll(() => c.file('readiness')).toBe(verdicts);
      const pids = c.file('pids').split('\n').slice(0, 2).map(Number);
      await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
      expect(isAlive(Number(await c.line()))).toBe(true);
    });

    test('a reason, which the NM serves to anyone, holds no secret', async () => {
      const c = start(SLEEPER, {
        env: { HERDWICK_WORKER_TOKEN: 'hush-token' },
        secrets: { KEY: 'key' },
        secretValues: { key: 'hush-key' },
        ready: { command: 'echo "no $KEY, $HERDWICK_WORKER_TOKEN"; exit 3' },
      });
      await expect.poll(() => c.file('readiness')).toMatch(/code 3: no \*+, \*+\n$/);
    });
  });
});

const TMPFILES = [{ name: 'systemd-tmpfiles', probe: ['systemd-tmpfiles', '--version'] }];

describeWith(TMPFILES, 'a data folder', () => {
  test('is aged out only when it is not in use', async () => {
    const dataDir = mkdtempSync(join(tmpdir(), 'herdwick-data-'));
    onTestFinished(() => rmSync(dataDir, { recursive: true }));
    const c = start(`: >"$HERDWICK_DATA/old"; echo "$HERDWICK_DATA"; exec sleep 600`, {
      data: true,
      dataDir,
    });
    const file = join(await c.line(), 'old');
    const rules = join(c.dir, 'rules.conf');
    writeFileSync(rules, `e ${dataDir} - - - 1ms\n`);
    const survives = () => {
      expect(spawnSync('systemd-tmpfiles', ['--clean', rules]).status).toBe(0);
      return existsSync(file);
    };
    expect(survives()).toBe(true);
    c.signal('SIGTERM');
    await c.ended;
    expect(survives()).toBe(false);
  });
});

const UNSHARE = ['--user', '--map-root-user', '--pid', '--fork', '--mount-proc', '--kill-child'];
const NAMESPACES = [{ name: 'PID namespaces', probe: ['unshare', ...UNSHARE, 'true'] }];

describeWith(NAMESPACES, "process 1, as under YARN's Docker runtime", () => {
  test.each([
    ['SIGTERM', undefined, 'TERM'],
    ['SIGQUIT', undefined, 'QUIT'],
    ['SIGINT', undefined, 'INT'],
    ['SIGTERM', 'USR1', 'USR1'],
    ['SIGQUIT', 'INT', 'INT'],
  ])('given %s, with a stop.signal of %s, sends %s', async (sent, stopSignal, heard) => {
    const traps = ['TERM', 'QUIT', 'INT', 'USR1'].map(
      (name) => `trap 'echo ${name}; exit 22' ${name}`,
    );
    const command = `${traps.join('; ')}; (echo up; exec sleep 600) & wait`;
    const under = [pathOf('unshare'), ...UNSHARE, pathOf('setsid')];
    const c = start(command, { stopSignal, under, graceMs: 200, ready: { command: 'true' } });
    await expect.poll(() => c.file('stdout') + c.file('readiness')).toBe('up\nunready\nready\n');
    const first = Number(readFileSync(`/proc/${c.pid}/task/${c.pid}/children`, 'utf8'));
    expect(readFileSync(`/proc/${first}/status`, 'utf8')).toMatch(/^NSpid:.*\t1$/m);
    process.kill(first, sent);
    expect([await c.ended, c.file('stdout')]).toEqual([192, `up\n${heard}\n`]);
  });
});
