import { expect, test } from 'vitest';
import { readSpecFile } from '../../lib/spec/read/file.ts';
import { app, refusal } from './helpers.ts';

const HEAD = 'name: shop\nroles:\n  web:\n    command: serve\n';
const message = (text: string): string => refusal(() => readSpecFile(text, 'shop.yaml')).message;

test('names the file, line, key and fix of each error, in order', () => {
  expect(
    message(`${HEAD}    instnaces: 2\n    after:\n      - wbe\n  db: {}\n`).split('\n'),
  ).toEqual([
    'shop.yaml:5: roles.web.instnaces: unknown key. Did you mean "instances"?',
    'shop.yaml:7: roles.web.after[0]: there is no role "wbe". Did you mean "web"?',
    'shop.yaml:8: roles.db.command: is missing. Add it, as in command: node server.js.',
  ]);
});

test('keeps the typed text of env values and command words', () => {
  const words = ['1.10', '007', '0x1F', '12345678901234567890', 'True', '~', 'null', '1e3'];
  const env = words.map((word, at) => `  V${at}: ${word}\n`).join('');
  const text = `env:\n${env}  E:\n${HEAD}  a:\n    command: [${words}]\n    env:\n  b:\n    command: true\n`;
  const { spec } = readSpecFile(text, 'shop.yaml');
  expect(Object.values(spec.env)).toEqual([...words, '']);
  expect(spec.roles).toMatchObject({ a: { command: words }, b: { command: 'true' } });
});

test('follows anchors and merge keys', () => {
  const text =
    'name: a\nroles:\n  a: &base { command: x, instances: 2 }\n  b:\n    instances: 3\n    <<: *base\n';
  expect(readSpecFile(text, 'a.yaml').spec.roles.b).toMatchObject({ command: 'x', instances: 3 });
});

test.each([
  ['shop.yaml', `\ufeff${HEAD.replaceAll('\n', '\r\n')}`],
  ['shop.yaml', HEAD.replaceAll('\n', '\r')],
  ['shop.yaml', `---\n${HEAD}---\n`],
  ['stdin', `// exported\n${JSON.stringify(app(), null, 2)}`],
  ['shop.json', `// exported\n${JSON.stringify(app(), null, '\t')}`],
])('reads %s as %j', (fileName, text) => {
  expect(readSpecFile(text, fileName)).toEqual(readSpecFile(HEAD, 'shop.yaml'));
});

const bomb = Array.from(
  { length: 9 },
  (_, at) => `k${at + 1}: &k${at + 1} [${Array(9).fill(`*k${at}`)}]`,
);

test.each([
  ['a duplicate key', `${HEAD}    command: x\n`, ':5: roles.web.command: is also given on line 4'],
  ['two documents', `${HEAD}---\n${HEAD}`, ':6: a second document'],
  ['a tab', `${HEAD}\tinstances: 2\n`, ':5: YAML does not allow tabs'],
  ['a colon in a value', `${HEAD}  db:\n    command: echo a: b\n`, 'has ": " in quotes'],
  [
    'a bare reference in a list',
    `${HEAD}  db:\n    command: [a, \${web.http}]\n`,
    'has ${...} in quotes',
  ],
  [
    'a shell negation',
    `${HEAD}  db:\n    command: ! test -f x\n`,
    ':6: roles.db.command: YAML reads "!"',
  ],
  ['an unknown alias', `${HEAD}    after: *all\n`, ':5: roles.web.after: no anchor has this name'],
  ['a no-break space', HEAD.replace(' ', '\u00a0'), 'Replace the no-break spaces'],
  ['a Markdown fence', `\`\`\`yaml\n${HEAD}\`\`\`\n`, ':1: this is a Markdown fence'],
  ['cut-off JSON', '{"name": "a",\n"roles": {', ':2: syntax error'],
  ['__proto__', `${HEAD}  __proto__: { command: x }\n`, ':5: roles.__proto__: JavaScript reserves'],
  ['an alias bomb', `k0: &k0 x\n${bomb.join('\n')}`, 'aliases make the spec too large'],
  ['an alias in its own anchor', 'a: &a [*a]', 'aliases make the spec too large'],
  ['deep nesting', '['.repeat(400_000), 'levels deep'],
  ['a huge file', '#'.repeat(600_000), 'larger than 512 KiB'],
  ['a NUL', 'n\0a\0', 'Save it as plain UTF-8'],
  ['only a comment', '# soon\n', 'the file is empty'],
  ['a Slider file', '{"schema": "x", "global": {}, "components": {}}', 'Apache Slider file'],
])('refuses %s', (_, text, expected) => expect(message(text)).toContain(expected));
