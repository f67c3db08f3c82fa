// What every driver must do with a launch's files, secrets and data. A test makes many containers,
// as each test costs a YARN application.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import type { Driver } from '../../../lib/protocol/driver.ts';
import { Harness } from './harness.ts';
import { sha256, stalled, tar, webServer, zip } from './shipments.ts';

const LONG_MS = 600_000;

/** What `ps` shows. */
function commandLines(): string {
  const read = (pid: string): string => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc').map(read).join('\n');
}

export interface Traits {
  /** The containers on a host share what they download by checksum. */
  sharesDownloads: boolean;
}

export function shippingContract(
  cluster: () => () => Promise<Driver>,
  { sharesDownloads }: Traits = { sharesDownloads: true },
): void {
  test('files and secrets are there for the command and its probe, and go with them', async () => {
    const h = new Harness(await cluster()());
    const value = `pa'ss $word ${crypto.randomUUID()}`;
    h.secrets.set('db', value);
    // The names of the drivers' own files.
    const taken = ['stdout', 'record.jsonl', 'container_tokens', 'launch_container.sh', 'tmp'];
    const bundle = gzipSync(tar(...taken.map((name) => ({ name, text: 'ours ' }))));
    const web = await webServer({ '/bundle': bundle });
    const script = `#!/bin/sh\npwd; cat ${taken.join(' ')} lib/a conf/app; echo "$DB"; exec sleep 600`;
    const files = [
      { path: '.', from: `${web.url}/bundle?sig=1`, sha256: sha256(bundle), unpack: true },
      { path: 'lib', base64: zip({ name: 'a', text: 'zip ' }).toString('base64'), unpack: true },
      { path: 'bin/run', text: script, executable: true },
      { path: 'conf/app', text: '${A} ${HERDWICK_CONTAINER} $${A} ${DB} ', template: true },
    ];
    const ready = { command: '[ -n "$DB" ] && [ -e conf/app ]' };
    const launch = { files, env: { A: 'b' }, secrets: { DB: 'db' }, ready };
    const { container, host } = await h.grantFor(['bin/run'], launch);
    const twin = await h.grantFor(['bin/run'], launch, { hosts: [host], relax: false });
    for (const id of [container, twin.container]) h.launch(id, ['bin/run'], launch);
    await Promise.all([h.first('ready', container), h.first('ready', twin.container)]);

    const folder = await h.line(container);
    const seen = `${'ours '.repeat(5)}zip b ${container} \${A} ${value} ${value}`;
    await expect.poll(() => h.output(container)).toBe(`${folder}\n${seen}\n`);
    expect(web.requests).toEqual(Array(sharesDownloads ? 1 : 2).fill('/bundle?sig=1'));
    expect(commandLines() + JSON.stringify([h.events, ...h.checkpoint])).not.toContain(value);
    h.release(container, LONG_MS);
    await expect.poll(() => existsSync(folder)).toBe(false);
  });

  test('what cannot be shipped fails the start, and says why', async () => {
    const h = new Harness(await cluster()());
    const web = await webServer({ '/a': 'text' });
    const escaping = tar({ name: '../stdout', text: 'x' }).toString('base64');
    const cases = [
      [{ files: [{ path: 'a', from: `${web.url}/b?hush` }] }, /^Could not ship "a" .*\/b: .*404$/],
      [{ files: [{ path: 'a', from: `${web.url}/a`, sha256: sha256('') }] }, /"a" .*sha256 is/],
      [
        { files: [{ path: '.', base64: escaping, unpack: true }] },
        /"\.": .*leads out of its folder/,
      ],
      [{ files: [{ path: '../stdout', text: 'x' }] }, /not a path inside/],
      [{ secrets: { A: 'none' } }, /^The secret none is missing\.$/],
      [{ secrets: { 'a.b': 'none' } }, /a\.b cannot hold a secret/],
    ] as const;
    const failing = cases.map(async ([launch, words]) => {
      const container = await h.start('echo ran', launch);
      const { cause, message } = await h.first('completed', container);
      expect([cause, message]).toEqual(['start-failed', expect.stringMatching(words)]);
      expect([h.all('started', container), await h.output(container)]).toEqual([[], '']);
    });
    // The program's own failure stays its own.
    const crash = await h.start('echo why >&2; exit 73', { files: [{ path: 'a', text: '' }] });
    expect(await h.first('completed', crash)).toMatchObject({ exitCode: 73, message: 'why' });
    expect(h.all('started', crash)).toHaveLength(1);
    await Promise.all(failing);
  });

  test('a download holds up no other, ends with a release, and outlives its driver', async () => {
    const open = cluster();
    const old = new Harness(await open());
    const [kept, dropped] = [stalled(), stalled()];
    const web = await webServer({ '/kept': kept.answer, '/dropped': dropped.answer });
    const signature = crypto.randomUUID();
    const launchOf = (name: string) => ({
      files: [{ path: 'a', from: `${web.url}/${name}?${signature}` }],
      ready: { command: '[ -e a ]' },
    });
    const command = 'cat a; exec sleep 600';
    const [container, released] = await Promise.all(
      ['kept', 'dropped'].map((name) => old.start(command, launchOf(name))),
    );
    await expect.poll(() => kept.open.size + dropped.open.size).toBe(2);
    expect(commandLines()).not.toContain(signature);
    const other = await old.start('true');
    await old.first('completed', other);
    old.release(released, LONG_MS);
    await old.first('completed', released);
    await expect.poll(() => dropped.open.size).toBe(0);
    expect(old.all('started')).toMatchObject([{ container: other }]);
    await old.driver.close();

    const h = new Harness(await open(), old.ref, old.checkpoint);
    h.launch(container, command, launchOf('kept'));
    expect(await h.inventory()).toMatchObject([{ container, started: false }]);
    expect(h.all('started', container)).toEqual([]);
    kept.finish();
    await Promise.all([h.first('started', container), h.first('ready', container)]);
    expect([await h.line(container), web.requests.length]).toEqual(['first last', 2]);
  });

  test('an instance finds its data again on the same host, in a later run too', async () => {
    const driver = await cluster()();
    const [first, later] = ['run-1', 'run-2'].map((run) => new Harness(driver, { app: 'db', run }));
    const [here, there] = (await first.first('hosts')).hosts.map(({ host }) => host);
    const visit = async (h: Harness, instance: string, host: string): Promise<string> => {
      const command = 'cd "$HERDWICK_DATA" && printf x >>visits && cat visits && echo';
      const place = { instance, hosts: [host], relax: false };
      return h.line(await h.start(command, { instance, data: true }, place));
    };
    expect(await visit(first, 'web-0', here)).toBe('x');
    const visits = [
      visit(later, 'web-0', here),
      visit(later, 'web-1', here),
      visit(later, 'web-0', there),
    ];
    expect(await Promise.all(visits)).toEqual(['xx', 'x', 'x']);
  });
}
