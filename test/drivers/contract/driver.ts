// What every driver must do. Its containers must run on this machine, with Node at the same path.
import { describe, expect, test } from 'vitest';
import type { Driver } from '../../../lib/protocol/driver.ts';
import { isAlive } from '../../support/processes.ts';
import { Harness } from './harness.ts';
import { shippingContract, type Traits } from './shipping.ts';

const LONG_MS = 600_000;
const SLEEPER = 'echo $$; exec sleep 600';
const STUBBORN = `trap '' TERM; ${SLEEPER}`;

/**
 * `cluster` makes a cluster of at least two hosts for one test, and cleans up after it. Each call
 * of the function that it returns opens a driver, as a restarted sidecar would.
 */
export function driverContract(cluster: () => () => Promise<Driver>, traits?: Traits): void {
  const attach = async (): Promise<Harness> => new Harness(await cluster()());
  const hostsOf = async (h: Harness): Promise<string[]> =>
    (await h.first('hosts')).hosts.map(({ host }) => host);

  describe('requests', () => {
    test('hosts and limits are reported first', async () => {
      const h = await attach();
      expect((await h.first('hosts')).max?.memoryMb).toBeGreaterThan(0);
      expect(h.events.find(({ type }) => !['waiting', 'caveat'].includes(type))?.type).toBe(
        'hosts',
      );
    });

    test('a repeated request or launch acts once', async () => {
      const h = await attach();
      h.request({ request: 'same' });
      const { container } = await h.grant({ request: 'same' });
      h.request({ request: 'same' });
      h.launch(container, SLEEPER);
      h.launch(container, SLEEPER);
      const pid = await h.line(container);
      h.launch(container, SLEEPER);
      await h.grant();
      expect(h.all('allocated', 'same').filter((each) => !each.addressPending)).toHaveLength(1);
      expect(await h.output(container)).toBe(`${pid}\n`);
    });

    test('a request that cannot be met holds up no other', async () => {
      const h = await attach();
      h.request({ hosts: ['nowhere'], relax: false });
      h.request({ label: 'no-such-label' });
      const { request } = await h.grant();
      expect(new Set(h.all('allocated').map((each) => each.request))).toEqual(new Set([request]));
    });

    test('a fraction of a core is granted, or rounded up', async () => {
      const h = await attach();
      expect([0.25, 1]).toContain((await h.grant({ vcores: 0.25 })).vcores);
    });

    test('the blacklist binds all but a request that insists on the host', async () => {
      const h = await attach();
      const [good, ...bad] = await hostsOf(h);
      h.run.execute({ type: 'blacklist', hosts: bad });
      expect((await h.grant()).host).toBe(good);
      expect((await h.grant({ hosts: bad })).host).toBe(good);
      expect((await h.grant({ hosts: [bad[0]!], relax: false })).host).toBe(bad[0]);
    });

    test('cancelled and unlisted requests are never granted', async () => {
      const h = await attach();
      h.run.execute({ type: 'blacklist', hosts: await hostsOf(h) });
      const [cancelled, , kept] = [h.request(), h.request(), h.request()];
      h.run.execute({ type: 'cancel', request: cancelled });
      h.run.retainRequests(new Set([cancelled, kept]));
      h.run.execute({ type: 'blacklist', hosts: [] });
      await h.first('allocated', kept);
      expect(await h.inventory()).toMatchObject([{ request: kept, started: false }]);
    });
  });

  describe('launches', () => {
    test('arguments and environment arrive byte for byte', async () => {
      const h = await attach();
      const odd = ['', ' a  b ', `'"\\`, '$HOME `id` $(id) *', 'é😀\u0081\u0001', 'a\nb\n', '-n'];
      const env = { A: odd.join(), EMPTY: '', IFS: 'x', OPTIND: 'x', 'my.key-1': odd.join() };
      const print = 'console.log(JSON.stringify([process.argv.slice(1), process.env]))';
      const container = await h.start([process.execPath, '-e', print, '--', ...odd], { env });
      expect(JSON.parse(await h.line(container))).toEqual([odd, expect.objectContaining(env)]);
    });

    test.each([
      ['exit 0', 0, undefined],
      ['seq 5000 >&2; echo the cause >&2; exit 3', 3, expect.stringMatching(/5000\nthe cause$/)],
      ['kill -KILL $$', 137, undefined],
      ['kill -TERM $$', 143, undefined],
      [['no-such-program'], 127, expect.stringContaining('no-such-program')],
    ])('%j ends with its exit code and the end of stderr', async (command, exitCode, message) => {
      const h = await attach();
      const ending = await h.first('completed', await h.start(command));
      expect([ending.exitCode, ending.message]).toEqual([exitCode, message]);
      expect(await h.inventory()).toEqual([]);
    });

    test('commands for unknown containers are answered, with the real ending if known', async () => {
      const h = await attach();
      h.release('unknown-1', 0);
      h.launch('unknown-2', 'true');
      expect((await h.first('completed', 'unknown-1')).exitCode).toBeUndefined();
      expect((await h.first('completed', 'unknown-2')).cause).toBe('host-lost');
      const container = await h.start('exit 4');
      await h.first('completed', container);
      h.launch(container, 'exit 5');
      await expect.poll(() => h.all('completed', container).map((e) => e.exitCode)).toEqual([4, 4]);
    });

    test.each([{ port: 'http' }, { port: 'http', http: '/healthz' }])(
      'the probe %j follows the server',
      async (ready) => {
        const h = await attach();
        const { container, ports } = await h.grant({ ports: ['http'], outline: { ready } });
        const server = `console.log(process.pid); setInterval(() => {}, 1e6);
          const server = require('http').createServer((q, r) => r.writeHead(q.url === '/healthz' ? 302 : 500).end());
          server.listen(${ports?.http}, process.env.HERDWICK_ADDRESS);
          process.on('SIGHUP', () => server.close());`;
        h.launch(container, [process.execPath, '-e', server], { ready, ports: ['http'] });
        await h.first('ready', container);
        process.kill(Number(await h.line(container)), 'SIGHUP');
        await expect.poll(() => h.all('ready').map((event) => event.ready)).toEqual([true, false]);
      },
    );

    test('only a probe that passes gives `ready`, and a command has the environment', async () => {
      const h = await attach();
      const ready = { http: '/', port: 'http' };
      const { container, ports } = await h.grant({ ports: ['http'], outline: { ready } });
      const sick = `require('http').createServer((q, r) => { r.writeHead(503).end(); console.log('asked') })
        .listen(${ports?.http}, process.env.HERDWICK_ADDRESS)`;
      h.launch(container, [process.execPath, '-e', sick], { ready });
      await h.start(SLEEPER);
      await h.start(SLEEPER, { ready: { command: 'false' } });
      await expect.poll(() => h.output(container)).toContain('asked\nasked');
      const good = await h.start(SLEEPER, { env: { A: 'b' }, ready: { command: '[ "$A" = b ]' } });
      await h.first('ready', good);
      expect(h.all('ready')).toMatchObject([{ container: good, ready: true }]);
    });
  });

  describe('endings', () => {
    test('a release lets the command end in its own way', async () => {
      const h = await attach();
      const container = await h.start(`trap 'exit 7' TERM; echo up; while :; do sleep 1; done`);
      await h.line(container);
      h.release(container, LONG_MS);
      expect((await h.first('completed', container)).exitCode).toBe(7);
    });

    test('a release right after the start is not lost', async () => {
      const h = await attach();
      const container = await h.start(SLEEPER);
      await h.first('started', container);
      h.release(container, LONG_MS);
      expect((await h.first('completed', container)).exitCode).toBe(143);
    });

    test('is not disturbed by a check of the RM, which passes', async () => {
      const h = await attach();
      const container = await h.start(STUBBORN);
      await h.driver.checkRm?.();
      h.release(container, 0);
      await h.first('completed', container);
    });

    test('one that ignores SIGTERM dies after its grace, which a repeat may shorten', async () => {
      const h = await attach();
      const container = await h.start(STUBBORN);
      const pid = Number(await h.line(container));
      h.release(container, LONG_MS);
      await h.first('completed', await h.start('sleep 0.2'));
      expect([isAlive(pid), h.run.isLive(container)]).toEqual([true, true]);
      h.release(container, 50);
      expect((await h.first('completed', container)).exitCode).toBe(137);
      expect([isAlive(pid), h.run.isLive(container)]).toEqual([false, false]);
    });

    test('children that outlive the command are gone before its ending is reported', async () => {
      const h = await attach();
      const container = await h.start(`trap '' TERM; sleep 600 & echo $!; exit 5`);
      expect((await h.first('completed', container)).exitCode).toBe(5);
      expect(isAlive(Number(await h.line(container)))).toBe(false);
    });

    test('finish leaves nothing, and the logs stay readable', async () => {
      const h = await attach();
      const container = await h.start(SLEEPER);
      const pid = await h.line(container);
      h.run.execute({ type: 'finish', state: 'stopped', diagnostics: '' });
      await h.first('rm-ended');
      expect(isAlive(Number(pid))).toBe(false);
      h.run.stored(h.events);
      h.run.detach();
      expect(await h.output(container)).toBe(`${pid}\n`);
    });
  });

  describe('shipping', () => shippingContract(cluster, traits));

  test.each(['detached', 'left by an earlier driver'])(
    'a run that was %s is listed and left alone, until it is told to stop',
    async (how) => {
      const open = cluster();
      const h = new Harness(await open());
      const container = await h.start(
        `trap 'sleep 0.5; exit' TERM; (echo $$; exec sleep 600) & wait`,
      );
      const pid = Number(await h.line(container));
      await h.first('started', container);
      let { driver } = h;
      expect(await driver.unattached()).toEqual([]);
      if (how === 'detached') h.run.detach();
      else {
        await driver.close();
        driver = await open();
        // The sidecar attaches these, and detaches them when the functions refuse them.
        for (const ref of driver.inherited()) new Harness(driver, ref).run.detach();
      }
      await expect.poll(() => driver.unattached()).toEqual([{ ...h.ref, containers: [container] }]);
      expect(isAlive(pid)).toBe(true);

      driver.stopUnattached(h.ref);
      driver.stopUnattached(h.ref);
      await expect.poll(() => driver.unattached(), { interval: 50 }).toEqual([]);
      expect(isAlive(pid)).toBe(false);
    },
  );

  test('a new driver carries on with the same processes', async () => {
    const open = cluster();
    const old = new Harness(await open());
    const container = await old.start(SLEEPER);
    const pid = Number(await old.line(container));
    const { container: unheard } = await old.grant();
    old.launch(unheard, `trap 'exit 9' TERM; echo $$; while :; do sleep 0.1; done`);
    const doomed = Number(await old.line(unheard));
    old.storing = false;
    process.kill(doomed, 'SIGTERM');
    await old.first('completed', unheard);
    await old.driver.close();

    const h = new Harness(await open(), old.ref, old.checkpoint);
    expect((await h.first('completed', unheard)).exitCode).toBe(9);
    expect(await h.inventory()).toMatchObject([{ container, started: true }]);
    h.launch(container, SLEEPER);
    await h.first('started', container);
    h.release(container, LONG_MS);
    expect((await h.first('completed', container)).exitCode).toBe(143);
    expect([await h.output(container), isAlive(pid)]).toEqual([`${pid}\n`, false]);
  });
}
