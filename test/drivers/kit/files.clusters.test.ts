// The script that both drivers run to ship files, by itself.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { quoted } from '../../../lib/drivers/kit/shell.ts';
import { filesScript } from '../../../lib/drivers/kit/shipping/files.ts';
import { needPrograms } from '../../support/prerequisite.ts';
import { sha256, stalled, tar, webServer, zip } from '../contract/shipments.ts';

needPrograms('curl', 'flock', 'gzip', 'tar', 'unzip');

let dir: string;
beforeEach(() => {
  dir = fs.mkdtempSync(join(tmpdir(), 'herdwick-files-'));
  fs.mkdirSync(join(dir, 'outside'));
  fs.writeFileSync(join(dir, 'outside/victim'), 'untouched');
});
afterEach(() => fs.rmSync(dir, { recursive: true }));

async function ship(files, env = {}, { hadoop = false } = {}) {
  const folder = fs.mkdtempSync(join(dir, 'container-'));
  const script = filesScript(files, env, { cache: quoted(join(dir, 'cache')), hadoop });
  const bash = spawn('bash', ['--norc', '-c', 'eval "$(cat)"'], {
    cwd: folder,
    env: { PATH: '/usr/bin:/bin', HADOOP_COMMON_HOME: dir },
  });
  bash.stdin.end(script);
  const [chunks, [code]] = await Promise.all([bash.stdout.toArray(), once(bash, 'close')]);
  const path = (name: string) => join(folder, 'work', name);
  const read = (name: string) => fs.readFileSync(path(name), 'utf8');
  return { code, said: Buffer.concat(chunks).toString(), folder, path, read };
}

const archive = (path: string, bytes: Buffer) => ({
  path,
  base64: bytes.toString('base64'),
  unpack: true,
});

test('names and contents are never read as code', async () => {
  const odd = `-a '"\\ $(touch x) \`touch x\` * é\n\u0001.`;
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  fs.writeFileSync(join(dir, odd), 'local');
  const c = await ship([
    { path: `${odd}/${odd}`, text: odd },
    { path: 'bytes', base64: bytes.toString('base64'), sha256: sha256(bytes), executable: true },
    { path: 'empty', text: '' },
    { path: '-rf', from: pathToFileURL(join(dir, odd)).href },
  ]);
  expect([c.code, c.said, fs.readdirSync(c.folder)]).toEqual([0, '', ['work']]);
  expect([`${odd}/${odd}`, 'empty', '-rf'].map(c.read)).toEqual([odd, '', 'local']);
  expect(fs.readFileSync(c.path('bytes'))).toEqual(bytes);
  expect(['bytes', 'empty'].map((n) => fs.statSync(c.path(n)).mode & 0o100)).toEqual([0o100, 0]);
  expect(fs.readdirSync(c.path('.'))).toHaveLength(4);
});

test.each([
  ...['..', '../x', '/etc/x', 'a/../../x', 'a//b', '', '.', 'a\0'].map((path) => [
    { path, text: '' },
    'not a path inside',
  ]),
  [{ path: '..', text: '', unpack: true }, 'not a path inside'],
  [{ path: 'a' }, 'just one of'],
  [{ path: 'a', text: '', sha256: '$(id)' }, 'not 64 hexadecimal'],
  [{ path: 'a', from: './a' }, 'not a URL'],
  [{ path: 'a', from: 'file://opt/a' }, /three slashes$/],
  [{ path: 'a', from: 'hdfs://u:hush@nn/a?hush' }, /^[^?@]*only http, https and file URLs$/],
])('%j is refused before anything runs', (file, words) => {
  expect(() => filesScript([file], {}, { cache: 'c', hadoop: false })).toThrow(words);
});

describe('templates', () => {
  const env = { A: '${B} & \\1 $$', B: "it's\n", 'my.key': 'k', '*': 'star', E: '' };
  const filled = (text: string) =>
    text.replace(/\$\$\{|\$\{([^$}]+)\}/g, (written, name) =>
      name === undefined ? '${' : Object.hasOwn(env, name) ? env[name] : written,
    );

  test("fill in the container's variables once, and leave all else", async () => {
    const text = '${A}|${B}|${my.key}|${E}|$${A}|${PATH}|${a.b}|$A|$$|${A:-x}|é$';
    const c = await ship([{ path: 't', text, template: true }], env);
    expect(c.read('t')).toBe("${B} & \\1 $$|it's\n|k||${A}|${PATH}|${a.b}|$A|$$|${A:-x}|é$");
  });

  test('agree with a regular expression on any text, also a long one', async () => {
    const unit = fc.constantFrom('$', '$', '{', '}', '${', '${A}', 'A', 'B', '*', '\n', '\\', '%s');
    const texts = fc.sample(fc.string({ unit, maxLength: 12 }), { numRuns: 1000, seed: 1 });
    const long = `$x${'long line\n'.repeat(50_000)}\${A}`;
    const all = [texts.join(' '), long, ...texts.slice(0, 20)];
    const files = all.map((text, index) => ({ path: `${index}`, text, template: true }));
    const c = await ship(files, env);
    expect(files.map(({ path }) => c.read(path))).toEqual(all.map(filled));
  });

  test('must be text', async () => {
    const c = await ship([{ path: 't', text: 'a\0b', template: true }]);
    expect([c.code, c.said]).toEqual([1, expect.stringContaining('has a NUL byte')]);
  });
});

describe('archives', () => {
  const entries = [
    { name: 'bin/rün', text: 'run', mode: 0o755 },
    { name: 'conf/a', text: 'old' },
    { name: 'conf/link', symlink: '../bin/rün' },
  ];

  test.each([
    ['tar', tar(...entries)],
    ['tar.gz', gzipSync(tar(...entries))],
    ['zip', zip(...entries)],
  ])('a %s is told by its content, and gives way to what is named', async (_, bytes) => {
    const c = await ship([
      { path: 'conf/a', text: 'new' },
      archive('conf/lib', bytes),
      archive('conf', bytes),
      archive('.', bytes),
    ]);
    expect([c.code, c.said]).toEqual([0, '']);
    const names = ['conf/a', 'conf/link', 'conf/conf/a', 'conf/lib/conf/link'];
    expect(names.map(c.read)).toEqual(['new', 'run', 'old', 'run']);
    expect(fs.statSync(c.path('bin/rün')).mode & 0o100).toBe(0o100);
  });

  test('a zip from Windows may have backslashes between its folders', async () => {
    const c = await ship([archive('.', zip({ name: 'conf\\a', text: 'a', dos: true }))]);
    expect([c.said, c.read('conf/a')]).toEqual(['', 'a']);
  });

  test('no name arrives garbled, whichever unzip the host has', async () => {
    const c = await ship([archive('.', zip({ name: 'é日本', dos: true }))]);
    if (c.code === 0) expect(fs.readdirSync(c.path('.'))).toEqual(['é日本']);
    else expect(c.said).toContain('Pack it as a tar.gz');
  });

  test.each([
    ['leads out of its folder', tar({ name: '../x' })],
    ['leads out of its folder', zip({ name: '/x' })],
    ['leads out of its folder', zip({ name: 'a\\..\\..\\x', dos: true })],
    ['is no zip, tar or tar.gz', Buffer.from('<html>Sign in</html>')],
  ])('a refusal says that it %s', async (why, bytes) => {
    expect((await ship([archive('lib', bytes)])).said).toContain(why);
  });

  const out = () => join(dir, 'outside');
  const hostile = {
    'a name with ..': () => [{ name: '../../../outside/victim', text: 'x' }],
    'an absolute name': () => [{ name: `${out()}/victim`, text: 'x' }],
    'an absolute link': () => [{ name: 'l', symlink: out() }],
    'a link to the folder above': () => [{ name: 'l', symlink: '..' }],
    'a file behind a link': () => [
      { name: 'l', symlink: '../../../outside' },
      { name: 'l/victim', text: 'x' },
    ],
    'links that lead out together': () => [
      { name: 'here', symlink: '.' },
      { name: 'l', symlink: 'here/..' },
    ],
  };
  test.each([
    ...Object.entries(hostile).flatMap(([what, make]) => [
      [`a tar with ${what}`, () => tar(...make())],
      [`a zip with ${what}`, () => zip(...make())],
    ]),
    ['a hard link out', () => tar({ name: 'h', hardLink: `${out()}/victim` }, { name: 'h' })],
    ['a hard link up', () => tar({ name: 'h', hardLink: '../../../outside/victim' })],
    ['a pipe', () => tar({ name: 'p', fifo: true })],
    ['an empty file', () => Buffer.alloc(0)],
    ['a line of text', () => Buffer.from('Not found\n')],
    ['a gzip of text', () => gzipSync('Not found\n')],
    ['a cut tar.gz', () => gzipSync(tar(...entries)).subarray(0, -20)],
    ['a cut zip', () => zip(...entries).subarray(0, -20)],
  ])('%s fails, and touches nothing outside', async (_, make) => {
    const c = await ship([archive('lib', make())]);
    expect([c.code, c.said]).toEqual([1, expect.stringMatching(/^Could not ship "lib": .+\n$/)]);
    expect(fs.readdirSync(out())).toEqual(['victim']);
    expect(fs.readFileSync(join(out(), 'victim'), 'utf8')).toBe('untouched');
    expect(fs.statSync(join(out(), 'victim')).nlink).toBe(1);
    expect(fs.readdirSync(c.folder).sort()).toEqual(['incoming', 'work']);
  });

  test("one archive's link leads neither another's nor a file astray", async () => {
    const first = archive('.', tar({ name: 'l', symlink: 'lib/here/../..' }));
    const together = await ship([first, archive('lib', tar({ name: 'here', symlink: '.' }))]);
    expect(together.said).toContain('"lib": it has a link that leads out');
    const through = await ship([first, { path: 'l/x', text: '' }]);
    expect(through.said).toContain('"l/x": an archive has made l a link');
  });
});

describe('downloads', () => {
  test('follow redirects, and keep their query', async () => {
    const web = await webServer({
      '/moved': (response) => response.writeHead(302, { location: '/a' }).end(),
      '/a': 'text ${A}',
    });
    const from = `${web.url}/moved?sig=[a]{b,c}\\`;
    const c = await ship([{ path: 'a', from, template: true }], { A: 'b' });
    expect([c.read('a'), web.requests]).toEqual(['text b', ['/moved?sig=[a]{b,c}\\', '/a']]);
  });

  test.each([
    ['/none', '404'],
    ['/cut', 'bytes'],
    ['/wrong', `its sha256 is ${sha256('wrong')}, and the spec says ${sha256('right')}`],
    ['/to-disk', '"file"'],
  ])('%s fails with the cause, and without the query', async (path, cause) => {
    const web = await webServer({
      '/cut': (r) => r.writeHead(200, { 'content-length': 9 }).write('a', () => r.destroy()),
      '/wrong': 'wrong',
      '/to-disk': (r) => r.writeHead(302, { location: `file://${dir}/outside/victim` }).end(),
    });
    const c = await ship([{ path: 'a', from: `${web.url}${path}?hush`, sha256: sha256('right') }]);
    expect([c.code, c.said]).toEqual([1, expect.stringContaining(cause)]);
    expect(c.said).toContain(`Could not ship "a" from ${web.url}${path}: `);
    expect(c.said).not.toContain('hush');
  });

  test('with a checksum are made once, and again if the copy is damaged', async () => {
    const slow = stalled();
    const web = await webServer({ '/a': slow.answer, '/b': 'first last\n' });
    const file = { path: 'a', from: `${web.url}/a`, sha256: sha256('first last\n') };
    const shipping = [ship([file]), ship([file]), ship([file])];
    await expect.poll(() => slow.open.size).toBe(1);
    slow.finish();
    const all = await Promise.all(shipping);
    fs.writeFileSync(all[0].path('a'), 'its own');
    expect([all[1].read('a'), all[2].read('a')]).toEqual(['first last\n', 'first last\n']);
    fs.writeFileSync(join(dir, 'cache', file.sha256), 'first');
    const later = await ship([{ ...file, from: `${web.url}/b` }]);
    expect([later.read('a'), web.requests]).toEqual(['first last\n', ['/a', '/b']]);
  });

  test("go through the container's proxy", async () => {
    const proxy = await webServer({ 'http://127.0.0.1:1/a': 'proxied' });
    const c = await ship([{ path: 'a', from: 'http://127.0.0.1:1/a' }], { http_proxy: proxy.url });
    expect(c.read('a')).toBe('proxied');
  });

  test("of other schemes are left to the node's `hadoop`", async () => {
    const file = { path: 'a', from: 'hdfs:///my models/a' };
    expect((await ship([file], {}, { hadoop: true })).said).toContain('its host lacks hadoop');
    fs.mkdirSync(join(dir, 'bin'));
    fs.writeFileSync(join(dir, 'bin/hadoop'), '#!/bin/sh\nprintf "%s|" "$@"', { mode: 0o755 });
    const c = await ship([file], {}, { hadoop: true });
    expect(c.read('a')).toBe('fs|-cat|hdfs:///my models/a|');
    const azure = 'abfss://box@shop.example/100%';
    const other = await ship([{ path: 'b', from: azure }], {}, { hadoop: true });
    expect(other.read('b')).toBe(`fs|-cat|${azure}|`);
  });
});
