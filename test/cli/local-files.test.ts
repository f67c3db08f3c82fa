import { createHash } from 'node:crypto';
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { loadSpecFile } from '../../lib/cli/spec-file.ts';
import { bytesOf } from '../../lib/spec/read/file-content.ts';
import { formatSpec, parseSpec } from '../../lib/spec/schema/parse.ts';

const root = mkdtempSync(join(tmpdir(), 'herdwick-files-'));
afterAll(() => rmSync(root, { recursive: true }));

const BINARY = Uint8Array.of(0xff, 0, 1);

/** A folder with these files. `load` reads a spec there, whose role has the `files` on line 5. */
function project(contents: Record<string, string | Uint8Array>) {
  const folder = mkdtempSync(join(root, 'p'));
  const at = (name: string) => join(folder, name);
  for (const [name, content] of Object.entries(contents)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  const loadSpec = (files: string, more = '') => {
    const text = `name: shop\nroles:\n  web:\n    command: x\n    files: ${files}\n${more}`;
    writeFileSync(at('shop.yaml'), text);
    return loadSpecFile(at('shop.yaml'));
  };
  const load = async (files: string) => (await loadSpec(files)).roles.web?.files ?? {};
  return { at, load, loadSpec };
}

test('a file travels byte for byte, through JSON and the server too', async () => {
  const pieces = fc.constantFrom('\ufeff', '\r\n', '\0', '${a.b}', '$${', '🐑', '\ufffd', ' ');
  const content = fc.oneof(
    fc.uint8Array(),
    fc.array(pieces).map((all) => new TextEncoder().encode(all.join(''))),
  );
  const property = fc.asyncProperty(content, async (bytes) => {
    const spec = await project({ a: bytes }).loadSpec('[a]');
    const received = parseSpec(JSON.parse(JSON.stringify(formatSpec(spec))));
    expect(bytesOf(received.roles.web!.files!.a!)).toEqual(bytes);
  });
  await fc.assert(property, { seed: 20_261_226, numRuns: 60 });
});

test('keeps the executable bit, unless the spec says otherwise', async () => {
  const { at, load } = project({ 'run.sh': 'go' });
  chmodSync(at('run.sh'), 0o755);
  expect(
    await load(
      '{ a: ./run.sh, b: { from: run.sh, executable: false }, c: { from: run.sh, unpack: true } }',
    ),
  ).toStrictEqual({
    a: { text: 'go', executable: true },
    b: { text: 'go' },
    c: { base64: 'Z28=', unpack: true },
  });
});

test("a list keeps paths below the spec's folder, and the last name of others", async () => {
  const { at, load } = project({ 'src/a.js': 'a' });
  const other = project({ 'b.js': 'b' }).at('b.js');
  expect(await load(`[./src/a.js, ${other}]`)).toEqual({
    'src/a.js': { text: 'a' },
    'b.js': { text: 'b' },
  });
  expect(await load(`{ c: ${at('src/a.js')} }`)).toEqual({ c: { text: 'a' } });
});

test("the app's files are read too", async () => {
  const spec = await project({ a: 'shared' }).loadSpec('', 'files: a\n');
  expect(spec.files).toEqual({ a: { text: 'shared' } });
});

test('a folder gives its files in order, with links followed and caches left out', async () => {
  const contents = { 'd/z': 'z', 'd/b/c': BINARY, 'd/a': 'a', 'd/__pycache__/x': '', out: 'o' };
  const { at, load } = project(contents);
  symlinkSync(at('out'), at('d/link'));
  expect(Object.entries(await load('{ conf/: { from: d, template: true } }'))).toEqual([
    ['conf/a', { text: 'a', template: true }],
    ['conf/b/c', { base64: '/wAB' }],
    ['conf/link', { text: 'o', template: true }],
    ['conf/z', { text: 'z', template: true }],
  ]);
  expect(await load('{ ./a: { text: own }, .: ./d }')).toMatchObject({
    a: { text: 'own' },
    z: { text: 'z' },
  });
});

test('a checksum is checked against the local file', async () => {
  const sha256 = createHash('sha256').update('a').digest('hex');
  const { load } = project({ a: 'a', b: 'b' });
  expect(await load(`{ a: { from: a, sha256: ${sha256} } }`)).toEqual({ a: { text: 'a', sha256 } });
  await expect(load(`{ a: { from: b, sha256: ${sha256} } }`)).rejects.toThrow('does not match');
});

const crowd = Object.fromEntries([...Array(257).keys()].map((at) => [`crowd/${at}`, '']));
const troubled = project({
  ...crowd,
  huge: '',
  binary: BINARY,
  'd/a': '',
  'e/a': '',
  'loop/a': '',
  'heavy/a': 'x'.repeat(70_000),
  'heavy/b': 'x'.repeat(70_000),
  dense: new Uint8Array(100 * 1024),
});
truncateSync(troubled.at('huge'), 2 ** 32);
symlinkSync(troubled.at('loop'), troubled.at('loop/again'));
mkdirSync(troubled.at('empty'));

test.each([
  ['{ a: ./gone.js }', /shop\.yaml:5: roles\.web\.files\.a: \S+gone\.js does not exist/],
  ['[huge]', /huge is 4,194,304 KiB, and a spec may have 128 KiB.*URL.*"sha256"/],
  ['[dense]', /"dense" would take 134 KiB in the spec, and the limit is 128 KiB\. .*URL/],
  ['[heavy/a, heavy/b]', /"heavy\/b" would take 69 KiB.*other files take 69 KiB/],
  ['[heavy]', /heavy holds too much.*128 KiB.*archive/],
  ['[crowd]', /crowd holds more than the limit of 256 files/],
  ['[loop]', /again is a link that leads back/],
  ['[empty]', /"empty" holds no files/],
  ['{ a: /dev/null }', /is not a plain file/],
  ['{ a: { from: binary, template: true } }', /"binary" is not UTF-8/],
  ['{ a: { from: d, unpack: true } }', /"d" is a folder, and "unpack" is for a file/],
  ['{ a: { from: d/a, unpack: true, template: true } }', /cannot be a template/],
  ['{ a: ./d, ./a/: ./e }', /brings a second "a\/a"/],
  ['{ /etc: ./d }', /may not be absolute/],
])('refuses %s in one line', async (files, expected) => {
  const error = await troubled.load(files).catch((thrown) => thrown);
  expect(error).toMatchObject({ message: expect.stringMatching(expected) });
  expect(error.message).not.toContain('\n');
});

test('a missing file is reported along with other errors', async () => {
  await expect(troubled.loadSpec('[gone]', '    instnaces: 2\n')).rejects.toThrow(
    /:5: .*does not exist.*\n.*:6: .*unknown key/,
  );
});

test.each([
  ['a.sh', 'echo hi\r\n', 0o644, 'has Windows line endings'],
  ['a', '#!/usr/bin/env bash\r\n', 0o644, 'has Windows line endings'],
  ['a', '#!/usr/bin/python3\r\n', 0o755, 'Save it with LF, or set "executable: false"'],
  ['a', '\ufeff#!/bin/sh\n', 0o644, 'starts with a byte order mark'],
])('the script %s with %j is refused, as it cannot run', async (name, text, mode, words) => {
  const { at, load } = project({ [`bin/${name}`]: text });
  chmodSync(at(`bin/${name}`), mode);
  await expect(load(`[bin/${name}]`)).rejects.toThrow(words);
  await expect(load('[bin/]')).rejects.toThrow(`"bin/${name}" `);
});

test('a script from Windows that is given to its interpreter travels as it is', async () => {
  const text = '\ufeff#!/usr/bin/python3\r\n';
  expect(await project({ 'a.py': text }).load('[a.py]')).toEqual({ 'a.py': { text } });
});

test('~ is the home folder', async () => {
  const { at, load } = project({ 'home/conf/a': 'a' });
  vi.stubEnv('HOME', at('home'));
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await load('[~/conf/a]')).toEqual({ a: { text: 'a' } });
  expect(await load('{ b: ~/conf/a }')).toEqual({ b: { text: 'a' } });
});

test('a file that is open in an editor brings nothing else along', async () => {
  const { at, load } = project({ 'src/a': 'a', 'src/.a.swp': BINARY });
  symlinkSync('me@laptop.1', at('src/.#a'));
  expect(await load('[src]')).toEqual({ 'src/a': { text: 'a' } });
});

test.each([
  ['src/*.js', 'Patterns and variables are not expanded'],
  ['src\\a.js', 'Put / between folders'],
  ['src', 'src/gone is a link to nothing'],
])('says why %s is not found', async (from, words) => {
  const { at, load } = project({ 'src/a.js': 'a' });
  symlinkSync('nowhere', at('src/gone'));
  await expect(load(`{ a: { from: '${from}' } }`)).rejects.toThrow(words);
});
