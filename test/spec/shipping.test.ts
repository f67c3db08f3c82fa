import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSpecFile } from '../../lib/spec/read/file.ts';
import { MAX_FILES, MAX_SPEC_BYTES } from '../../lib/spec/schema/limits.ts';
import { formatSpec, parseSpec } from '../../lib/spec/schema/parse.ts';
import { expandRole, referencesOf } from '../../lib/spec/schema/references.ts';
import { SpecError } from '../../lib/spec/spec-error.ts';
import { app, refusal } from './helpers.ts';

const seed = 20_261_226;
const ZIP = 'https://example.com/app.zip';
const HI = { text: 'hi' };
const digest = (content: string | Uint8Array) => createHash('sha256').update(content).digest('hex');
const filesOf = (files: unknown) => parseSpec(app({ files })).roles.web?.files;
const message = (document: unknown) => refusal(() => parseSpec(document)).message;

test.each([
  [{ './a//b/./c': HI }, { 'a/b/c': HI }],
  [{ a: { text: '', template: 'no' } }, { a: { text: '' } }],
  [{ a: { base64: 'aG\nk' } }, { a: { base64: 'aGk=' } }],
  [{ a: { ...HI, sha256: digest('hi').toUpperCase() } }, { a: { ...HI, sha256: digest('hi') } }],
  [['https://h/my%20%C3%A9'], { 'my é': { from: 'https://h/my%20%C3%A9' } }],
  [['https://h/100%'], { '100%': { from: 'https://h/100%' } }],
  [['abfss://box@shop.example/a'], { a: { from: 'abfss://box@shop.example/a' } }],
  [{ a: 'hdfs:///apps/a@2' }, { a: { from: 'hdfs:///apps/a@2' } }],
  [{ a: 'file:///a@2/b' }, { a: { from: 'file:///a@2/b' } }],
  [[`${ZIP}?v=2`], { 'app.zip': { from: `${ZIP}?v=2` } }],
  [ZIP, { 'app.zip': { from: ZIP } }],
  [{ './': { from: ZIP, unpack: true } }, { '.': { from: ZIP, unpack: true } }],
  [
    { 'lib/': { from: ZIP, unpack: true }, 'lib/a': HI },
    { lib: { from: ZIP, unpack: true }, 'lib/a': HI },
  ],
])('reads %j', (given, read) => {
  expect(filesOf(given)).toStrictEqual(read);
  expect(filesOf(read)).toStrictEqual(read);
});

test.each([
  [{ a: {} }, 'files.a: has no content'],
  [{ a: null }, 'files.a: must say what the file holds'],
  [{ a: 'hello' }, 'files.a: must say what the file holds'],
  [{ a: { ...HI, from: ZIP } }, 'has "from" and "text". Keep one'],
  [{ a: { form: ZIP } }, 'Did you mean "from"?'],
  [{ a: { from: './a' } }, 'files.a.from: is a local path, which only the `herdwick` command'],
  [{ a: '/etc/hosts' }, 'is a local path'],
  [['a'], 'is a local path'],
  [{ a: './my notes.txt' }, 'is a local path'],
  [{ a: 'abfss://box:key@shop.example/a' }, 'has a user or a password'],
  [{ a: { from: 'hdfs:/a' } }, 'is neither a URL nor a path'],
  [{ a: { from: 'https://' } }, 'is not a valid URL'],
  [{ a: { from: 'https://example.com/a b' } }, 'Encode it'],
  [{ a: { base64: 'a=b' } }, 'must be base64'],
  [{ a: { text: 'a\0' } }, 'as "base64"'],
  [{ a: { text: { port: 1 } } }, 'must be text'],
  [{ a: { ...HI, sha256: 'abc' } }, '64 hexadecimal digits'],
  [{ a: { base64: 'aGk=', sha256: digest('ho') } }, `the content, which has ${digest('hi')}`],
  [{ a: { text: '', sha256: digest('ho') } }, 'does not match'],
  [{ a: { from: ZIP, unpack: true, template: true } }, 'an archive cannot be a template'],
  [{ a: { from: ZIP, unpack: true, executable: true } }, 'the modes of its own files'],
  [{ a: { ...HI, unpack: true } }, 'text is not an archive'],
  [{ '.': HI }, 'names a folder'],
  [{ 'conf/': HI }, 'names a folder'],
  [{ '': HI }, 'may not be empty'],
  [{ '/etc/a': HI }, 'may not be absolute'],
  [{ '~/a': HI }, 'may not be absolute'],
  [{ 'a/../../b': HI }, 'may not have ".."'],
  [{ 'a\\b': HI }, 'backslash'],
  [{ 'a\0': HI }, 'control character'],
  [{ ['é'.repeat(128)]: HI }, 'Shorten it'],
  [{ ['a/'.repeat(256) + 'a']: HI }, 'Shorten it'],
  [{ './__proto__': HI }, 'JavaScript reserves'],
  [{ a: HI, './a': HI }, 'is a second "a"'],
  [[ZIP, `${ZIP}?v=2`], 'files[1]: is a second "app.zip"'],
  [[{ from: ZIP }], 'files[0]: names no file'],
  [{ a: HI, 'a/b/c': HI }, '"a" cannot be both a file and the folder of "a/b/c"'],
  [Object.fromEntries([...Array(MAX_FILES + 1).keys()].map((at) => [at, HI])), 'at most 256'],
])('refuses %#, with one issue', (files, expected) => {
  const error = refusal(() => filesOf(files));
  expect(error.message).toContain(expected);
  expect(error.issues).toHaveLength(1);
});

test('a name that is accepted stays inside the folder', () => {
  const piece = fc.constantFrom('a', '.', '..', '/', '/', '\\', '~', ' ', '\0');
  let accepted = 0;
  const property = fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
    try {
      const [name = ''] = Object.keys(filesOf({ [pieces.join('')]: HI }) ?? {});
      accepted++;
      return posix.resolve('/box', name) === `/box/${name}` && !/[\\\0]/.test(name);
    } catch (error) {
      return error instanceof SpecError;
    }
  });
  fc.assert(property, { seed, numRuns: 1000 });
  expect(accepted).toBeGreaterThan(50);
});

test.each([
  'https://me:hunter2@example.com/a',
  'https://hunter2@example.com',
  'https:///me:hunter2@example.com/a',
  'https://me:hunter2/x@example.com/a',
  'https:/me:hunter2@example.com/a',
  's3a://me:hunter2@bucket/a',
])('%s is refused and not repeated', (from) => {
  for (const files of [{ a: { from } }, { a: from }, [from], from]) {
    const { issues } = refusal(() => filesOf(files));
    expect(JSON.stringify(issues)).not.toContain('hunter2');
  }
});

test("a role's file may replace the app's, but not be its folder or lie in it", () => {
  const both = (shared: object, files: object) => ({ ...app({ files }), files: shared });
  const spec = parseSpec(both({ a: HI, b: HI }, { './a': { text: 'own' } }));
  expect(expandRole(spec, 'web', () => '').files).toEqual({ a: { text: 'own' }, b: HI });
  expect(message(both({ a: HI }, { 'a/b': HI }))).toMatch(/^roles\.web\.files\["a\/b"\]: "a" can/);
  expect(message(both({ 'a/b': HI }, { a: HI }))).toMatch(/^roles\.web\.files\.a: "a" cannot/);
  expect(message(both({ a: HI, 'a/b': HI }, { c: HI }))).toMatch(/^files\["a\/b"\]: [^\n]*$/);
});

test('the fullest spec that is accepted can be put again as it is stored', () => {
  const sized = (length: number) => app({ files: { a: HI, big: { text: 'x'.repeat(length) } } });
  let length = MAX_SPEC_BYTES - 1000;
  const fits = (size: number) => {
    try {
      return !!parseSpec(sized(size));
    } catch {
      return false;
    }
  };
  for (let step = 512; step >= 1; step /= 2) if (fits(length + step)) length += step;
  expect(message(sized(length + 1))).toMatch(/files\.big: is the largest file.*128 KiB.*sha256/);
  const stored = parseSpec(sized(length));
  stored.roles.web!.priority = 100;
  expect(JSON.stringify(formatSpec(stored)).length).toBeLessThanOrEqual(MAX_SPEC_BYTES);
  expect(parseSpec(formatSpec(stored))).toEqual(stored);
});

test('in YAML, a text is what was typed', () => {
  const yaml = 'name: a\nfiles: { a: { text: null }, b: { text: 1.10 }, c: { text: } }\n';
  const { files } = readSpecFile(`${yaml}roles: { a: { command: x } }`, 'a.yaml').spec;
  expect(files).toEqual({ a: { text: 'null' }, b: { text: '1.10' }, c: { text: '' } });
});

const db = { command: 'db', ports: ['sql'] };
const template = (text: string) => ({ files: { a: { text, template: true } } });

test('a template gets real peers, and the driver gets the rest and no stale checksum', () => {
  const rest = '$${db-1.sql} ${db.slq} ${hadoop.tmp} ${HOME} $$';
  const text = `\${db-0.sql} ${rest}`;
  const files = { a: { text, template: true, sha256: digest(text) }, b: { text: '${db-2.sql}' } };
  const spec = parseSpec(app({ files }, { db }));
  expect(referencesOf(spec, 'web')).toEqual([{ role: 'db', index: 0, port: 'sql' }]);
  expect(expandRole(spec, 'web', () => 'h:1').files).toStrictEqual({
    a: { text: `h:1 ${rest}`, template: true },
    b: files.b,
  });
});

test('a template is checked as a command is', () => {
  expect(message({ ...app({}, { db }), ...template('${db-100000.sql}') })).toMatch(
    /^files\.a\.text: .*the index must be below/,
  );
  const waiting = { db: { ...db, after: 'web' } };
  expect(message(app(template('${db.sql}'), waiting))).toContain('web, which needs ${db.sql}');
  expect(parseSpec(app(template('$${db.sql}'), waiting)).name).toBe('shop');
});

test.each([
  [app({ secrets: { A: 'a' }, env: { A: 'b' } }), `secrets.A: the role's "env" sets this`],
  [{ ...app({ secrets: { A: 'a' } }), env: { A: 'b' } }, `secrets.A: the app's "env" sets this`],
  [app({ secrets: { PORT_HTTP: 'a' }, ports: 'http' }), 'for the port "http"'],
  [app({ secrets: { A: 'hunter2!' } }), "must be a secret's name, not its value"],
])('refuses the secret of %j', (document, expected) => {
  expect(message(document)).toContain(expected);
  expect(message(document)).not.toContain('hunter2');
});
