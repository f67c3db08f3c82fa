// What the drivers must do whose containers share their host's ports, disk and environment. A test
// makes many containers, as each test costs a YARN application.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { Driver } from '../../../lib/protocol/driver.ts';
import { inBash } from '../../../lib/spec/convert/yarnfile/shell.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { Harness } from './harness.ts';

const LONG_MS = 600_000;

/** It hangs up first on each caller, which leaves its port in TIME_WAIT. */
const SERVER = `require('net').createServer((socket) => socket.end())
  .listen(process.env.PORT_A, process.env.HERDWICK_ADDRESS)`;

const TMPFILES = { name: 'systemd-tmpfiles', probe: ['systemd-tmpfiles', '--version'] } as const;

export function hostContract(cluster: () => () => Promise<Driver>): void {
  test('an instance gets its last ports again, which are kept from others by a new driver too', async () => {
    const open = cluster();
    const old = new Harness(await open());
    const serve = async (h: Harness, request: object) => {
      const grant = await h.grant({ ports: ['a', 'b'], ...request });
      h.launch(grant.container, [process.execPath, '-e', SERVER], { ready: { port: 'a' } });
      await h.first('ready', grant.container);
      h.release(grant.container, LONG_MS);
      await h.first('completed', grant.container);
      return grant;
    };
    const { host, address = host, ports: lastPorts } = await serve(old, {});
    const back = { hosts: [host], relax: false, ports: ['a', 'b'], lastPorts };
    expect((await serve(old, back)).ports).toEqual(lastPorts);
    await old.inventory();
    await old.driver.close();

    const h = new Harness(await open(), old.ref, old.checkpoint);
    const [rival, onceFixed] = await Promise.all([
      h.grant({ ...back, instance: 'web-1' }),
      h.grant({ ...back, instance: 'web-2', lastPorts: { a: 15_433 } }),
    ]);
    expect(Object.values(rival.ports)).not.toContain(lastPorts.a);
    expect(Object.values(rival.ports)).not.toContain(lastPorts.b);
    expect(onceFixed.ports.a).not.toBe(15_433);

    const stranger = createServer((socket) => socket.destroy()).listen(lastPorts.b, address);
    onTestFinished(() => void stranger.close());
    await once(stranger, 'listening');
    const { ports } = await h.grant(back);
    expect([ports.a, ports.b === lastPorts.b]).toEqual([lastPorts.a, false]);
  });

  test("a stranger's listener on its port never makes a container ready", async () => {
    const h = new Harness(await cluster()());
    const { container, host, address = host, ports } = await h.grant({ ports: ['a'] });
    const stranger = createServer((socket) => socket.destroy()).listen(ports.a, address);
    onTestFinished(() => void stranger.close());
    await once(stranger, 'listening');
    h.launch(container, 'exec sleep 600', { ready: { port: 'a' } });
    const message = expect.stringContaining(`Port ${ports.a} (a) is taken`);
    expect(await h.first('completed', container)).toMatchObject({ cause: 'port-taken', message });
    expect(h.all('ready')).toEqual([]);
  });

  describeWith([TMPFILES], 'a data folder', () => {
    test('is not aged out while it is in use, and is free for a lock of its own', async () => {
      const h = new Harness(await cluster()(), { app: 'aged', run: 'run-1' });
      const command = `cd "$HERDWICK_DATA" && : >old && flock -n . pwd && exec sleep 600`;
      const container = await h.start(command, { data: true });
      const folder = await h.line(container);
      // The rule covers the folder of this cluster's host, less the other tests' apps.
      const root = join(folder, '../..');
      const unused = join(root, 'aged-unused');
      const config = join(dirname(root), 'aged.conf');
      mkdirSync(unused);
      writeFileSync(config, `e ${root} - - - 1ms\nx ${root}/[!a]*\n`);
      const remains = (path: string): boolean => {
        execFileSync('systemd-tmpfiles', ['--clean', config]);
        return existsSync(path);
      };
      await expect.poll(() => remains(unused)).toBe(false);
      expect(remains(join(folder, 'old'))).toBe(true);
      h.release(container, LONG_MS);
      await expect.poll(() => remains(join(folder, 'old'))).toBe(false);
    });
  });

  test('a variable that names itself extends what is inherited, and the rest stays text', async () => {
    const h = new Harness(await cluster()());
    const inherited = await h.line(await h.start('echo "$PATH"'));
    const odd = `'"$(id) \`id\` $HOME *`;
    const extend = { PATH: ['bin:', `:/${odd}`], NOT_SET: ['<', '|', '>'], BASH_X: ['a', 'b'] };
    const env = { PATH: 'as written', NOT_SET: 'as written', BASH_X: 'as written' };
    const files = [
      { path: 'bin/show', text: '#!/bin/sh\necho "$PATH $NOT_SET $(cat conf)"', executable: true },
      { path: 'bin/check', text: '#!/bin/sh\n[ "$NOT_SET" = "<|>" ]', executable: true },
      { path: 'conf', text: '${PATH} ${BASH_X}', template: true },
    ];
    const launch = { env, extend, files };
    const [listed, probed, lost] = await Promise.all([
      h.start(['show'], launch),
      h.start('show; exec sleep 600', { ...launch, ready: { command: ['check'] } }),
      h.start('echo "$PATH"; exit 3', { env, files, extend: { PATH: ['/no', '/where'] } }),
    ]);
    const path = `bin:${inherited}:/${odd}`;
    for (const id of [listed, probed]) expect(await h.line(id)).toBe(`${path} <|> ${path} ab`);
    await h.first('ready', probed);
    expect((await h.first('completed', lost)).exitCode).toBe(3);
    expect(await h.line(lost)).toBe(`/no${inherited}/where`);
  });

  test('an ending says whether a released container had to be killed', async () => {
    const h = new Harness(await cluster()());
    // It is the child that says "up": one that began after the stop would be spared until the kill.
    const cases = [
      ['echo up; exec sleep 600', LONG_MS, false],
      [
        inBash(`(trap 'sleep 0.2; exit' TERM; (echo up; exec sleep 600) & wait) 2>&1 |& cat`),
        LONG_MS,
        false,
      ],
      [`trap 'kill -KILL $$' TERM; (echo up; exec sleep 600) & wait`, LONG_MS, false],
      [`trap '' TERM; echo up; exec sleep 600`, 300, true],
      [`(trap '' TERM; echo up; exec sleep 600) & wait`, 300, true],
    ] as const;
    const stops = cases.map(async ([command, graceMs, killed]) => {
      const container = await h.start(command, { graceMs });
      await h.line(container);
      h.release(container, graceMs);
      expect([command, (await h.first('completed', container)).killed]).toEqual([command, killed]);
    });
    const unreleased = await h.start('kill -KILL $$');
    expect((await h.first('completed', unreleased)).killed).toBeUndefined();
    await Promise.all(stops);
  });

  test('data that is gone or was emptied is reported, and a folder never written is not', async () => {
    const h = new Harness(await cluster()(), { app: 'lossy', run: 'run-1' });
    const [{ host }] = (await h.first('hosts')).hosts;
    const start = (instance: string, command: string, hadData: boolean) =>
      h.start(
        `echo "$HERDWICK_DATA"; cd "$HERDWICK_DATA"; ${command}`,
        { instance, data: true, hadData },
        { instance, hosts: [host], relax: false },
      );
    const news = (container: string) =>
      h.events.flatMap((event) => (event.container === container ? event.type : [])).slice(1);
    const story = async (instance: string, first: string, harm: (folder: string) => void) => {
      const before = await start(instance, `[ -z "$(ls -A)" ] && ${first}`, false);
      expect((await h.first('completed', before)).exitCode).toBe(0);
      harm(await h.line(before));
      const after = await start(instance, 'exit 1', true);
      await h.first('completed', after);
      return [...news(before), ...news(after)].includes('data-missing');
    };
    const emptiedInUse = async () => {
      const before = await start('live-0', ': >a; exec sleep 600', false);
      const folder = await h.line(before);
      await expect.poll(() => readdirSync(dirname(folder))).toContain('.live-0.used');
      rmSync(join(folder, 'a'));
      h.release(before, 0);
      await h.first('completed', before);
      const after = await start('live-0', 'exec sleep 600', true);
      await h.first('started', after);
      await h.first('data-missing', after);
      return news(after).sort();
    };
    const stories = await Promise.all([
      story('kept-0', ': >.a', () => {}),
      story('idle-0', 'true', () => {}),
      story('gone-0', ': >a', (folder) => rmSync(folder, { recursive: true })),
      story('emptied-0', ': >.a', (folder) => rmSync(join(folder, '.a'))),
      emptiedInUse(),
    ]);
    expect(stories).toEqual([false, false, true, true, ['data-missing', 'started']]);
  });

  test('a new driver reports the missing data that its predecessor could not store', async () => {
    const open = cluster();
    const old = new Harness(await open(), { app: 'moved', run: 'run-1' });
    const launch = { data: true, hadData: true };
    const container = await old.start('exec sleep 600', launch);
    await old.first('data-missing', container);
    await old.driver.close();

    const h = new Harness(await open(), old.ref, old.checkpoint);
    h.launch(container, 'exec sleep 600', launch);
    await Promise.all([h.first('data-missing', container), h.first('started', container)]);
  });

  test('waiting requests follow the blacklist, and a set of hosts is kept to', async () => {
    const h = new Harness(await cluster()());
    h.run.observe?.({ allHosts: true });
    const all = (await h.first('hosts')).hosts.map(({ host }) => host);
    const [left, barred, ...others] = all;
    const bar = (hosts: string[]) => h.run.execute({ type: 'blacklist', hosts });
    const move = { hosts: [barred, ...others], relax: false };
    bar([barred]);
    const moved = await Promise.all([h.grant(move), h.grant(move), h.grant(move)]);
    for (const { host } of moved) expect(others).toContain(host);

    bar(all);
    const waiting = h.request();
    expect((await h.grant(move)).host).not.toBe(left);
    expect(h.all('allocated', waiting)).toEqual([]);
    bar([]);
    await h.first('allocated', waiting);
    bar(move.hosts);
    expect((await h.grant({ hosts: move.hosts })).host).toBe(left);
  });
}
