/** What holds for both readers: kinds of file, printing, secrets and limits. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { printYaml } from '../../../lib/spec/convert/print.ts';
import { inBash } from '../../../lib/spec/convert/yarnfile/shell.ts';
import { parseSpec } from '../../../lib/spec/schema/parse.ts';
import { PLACEHOLDER } from '../../../lib/spec/schema/placeholder.ts';
import { expandRole, referencesOf } from '../../../lib/spec/schema/references.ts';
import { SpecError } from '../../../lib/spec/spec-error.ts';
import { app, convert, printedSpec, refusal } from '../helpers.ts';

const component = { number_of_containers: 1, launch_command: 'serve', resource: { memory: '64' } };
const yarnfile = (web: object = {}): object => ({
  name: 'shop',
  components: [{ name: 'web', ...component, ...web }],
});
const withEnv = (env: unknown): object => yarnfile({ configuration: { env } });
const RESOURCES = { components: { web: { 'yarn.component.instances': '1' } } };
const APP_CONFIG = { global: { 'env.A': 'b' } };

test.each([
  [[app()], '1.json: this is a Herdwick spec'],
  [[APP_CONFIG], 'give the resources.json with it'],
  [
    [RESOURCES, { global: { 'internal.queue': 'a' } }],
    '2.json: this is an Apache Slider file, the internal.json',
  ],
  [[RESOURCES, RESOURCES], 'one app at a time'],
  [[APP_CONFIG, yarnfile()], 'one app at a time'],
  [[RESOURCES, APP_CONFIG, APP_CONFIG], '3.json: this is'],
  [[{ state: 'STOPPED' }], 'REST API'],
  [['<?xml version="1.0"?>\n<metainfo>\n</metainfo>'], "a package's metainfo"],
  [['<configuration/>'], 'this is XML'],
  [['# Notes\n\nSee: this: table\n\n| a |\n|---|\n'], 'Markdown'],
  [['apiVersion: v1\nkind: Pod\n'], 'Kubernetes'],
  [[{ openapi: '3.1.0', components: { schemas: {} } }], 'neither a Yarnfile nor a Slider file'],
  [[[1]], 'neither a Yarnfile nor a Slider file'],
])('says what it was given: %#', (files, message) => {
  expect(refusal(() => convert(files)).message).toContain(message);
});

test('a saved service that is stopped is a Yarnfile', () => {
  expect(convert([{ ...yarnfile(), state: 'STOPPED' }]).document?.name).toBe('shop');
});

test.each([PLACEHOLDER, `exec ${PLACEHOLDER} --fast`, [PLACEHOLDER, 'a']])(
  'the schema refuses the placeholder in %j',
  (command) => {
    expect(refusal(() => parseSpec(app({ command }))).message).toMatch(
      /^roles\.web\.command.*`herdwick convert` wrote\. Replace/,
    );
  },
);

const AWKWARD = [
  ...['yes', 'No', '~', 'null', '010', '0x1F', '1.10', '1e3', '1:30', '2001-01-01', '<<', '='],
  ...[' ', '#', ': ', '- ', '*', '&', '!', '|', '>', '%', '@', '`', '"', "'", '\\', '{', '[', ','],
  ...['\n', '\r', '\t', '\x1b', '\x7f', '\x85', '\xa0', '\u2028', '\u202e', '\ufeff', '\u{e0041}'],
  ...['$', '${', '${web.http}', '\n---\n', '\n// a', 'é', '🐑', 'a'],
];
const awkward = fc.array(fc.constantFrom(...AWKWARD), { maxLength: 5 }).map((all) => all.join(''));

test('text stays text, in values and in comments', () => {
  const check = { type: 'HTTP', properties: { url: 'http://${THIS_HOST}:80' } };
  fc.assert(
    fc.property(awkward, awkward, awkward, (value, tail, key) => {
      const command = `${tail}x${tail}`;
      const conversion = convert([
        yarnfile({
          launch_command: command,
          configuration: { env: { V: value, ON: '010' } },
          readiness_check: check,
          placement_policy: { constraints: [{ node_partitions: [`a, b: [${key.length}]`] }] },
          [`${key}\nname: other`]: 1,
          [`k${key}`]: 1,
        }),
      ]);
      const spec = printedSpec(conversion);
      expect(spec).toEqual(parseSpec(conversion.document));
      expect(referencesOf(spec, 'web')).toEqual([]);
      const env = { V: value, ON: '010' };
      expect(expandRole(spec, 'web', () => '')).toEqual({
        command: inBash(command),
        env,
        files: {},
      });

      const text = printYaml(conversion.document!, conversion).join('\n');
      expect(text).not.toMatch(/[^\P{Cc}\n]|[\p{Cf}\u2028]/u);
      for (const version of ['1.1', '1.2'] as const) {
        expect(parse(text, { version })).toEqual(conversion.document);
      }
    }),
    { numRuns: 100 },
  );
});

const SECRET = 'hunter2';
const broken = (value: string): string => JSON.stringify(withEnv({ P: 0 })).replace(':0', value);

test.each([
  [withEnv({ P: `a$${SECRET}`, Q: `\${${SECRET}}`, R: `{{${SECRET}}}` })],
  [withEnv(`P=${SECRET}`)],
  [withEnv([`P=${SECRET}`])],
  [withEnv({ [`P=${SECRET}`]: '' })],
  [yarnfile({ launch_command: `login {{${SECRET}}} \${USER}`, token: SECRET })],
  [
    yarnfile({
      readiness_check: { type: 'HTTP', properties: { url: `http://\${THIS_HOST}/é?t=${SECRET}` } },
    }),
  ],
  [broken(`: *${SECRET}`)],
  [broken(`: !${SECRET} a`)],
  [broken(`: !${SECRET}! a`)],
  [broken(`: "\\U${SECRET}x"`)],
  [broken(`: "a"}}}]} "${SECRET}"`)],
  [`components:\n- launch_command: >${SECRET}\n`],
  [
    RESOURCES,
    {
      global: { 'site.db.password': SECRET, 'env.P': `$${SECRET}` },
      credentials: { [SECRET]: [SECRET] },
    },
  ],
  [RESOURCES, { global: { 'env.A': 'b' }, components: { web: SECRET } }],
])('no message holds a secret: %#', (...files) => {
  let messages: string;
  try {
    const { errors, losses, notes } = convert(files);
    messages = new SpecError([...errors, ...losses, ...notes]).message;
  } catch (error) {
    if (!(error instanceof SpecError)) throw error;
    messages = error.message;
  }
  expect(messages).not.toBe('');
  expect(messages).not.toContain(SECRET);
});

const many = (count: number, entry: (at: number) => [string, unknown]): object =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => entry(at)));
const roles = (count: number): object => many(count, (at) => [`r${at}`, { 'yarn.memory': '1' }]);

test.each([
  ['inheritance', [{ components: roles(100) }, { global: many(9000, (at) => [`env.V${at}`, '']) }]],
  ['variables', [withEnv({ A: 'a'.repeat(60_000), ...many(9000, (at) => [`V${at}`, '${A}']) })]],
])('a small file that %s would make huge is refused', (_, files) => {
  expect(refusal(() => convert(files)).message).toContain('larger than 128 KiB');
});

test('so is one whose losses inheritance would multiply', () => {
  const resource = { memory: '1', ...many(2000, (at) => [`k${at}`, 1]) };
  const components = Object.keys(roles(100)).map((name) => ({ name, launch_command: 'serve' }));
  const file = { name: 'shop', number_of_containers: 1, resource, components };
  expect(refusal(() => convert([file])).message).toContain('inherit too many settings');
});

test('too many components are refused', () => {
  expect(convert([{ components: roles(101) }]).errors[0]?.message).toContain('from 1 to 100');
});

test('a spec with very many losses can still be read', () => {
  const conversion = convert([RESOURCES, { global: many(9000, (at) => [`site.a.k${at}`, 'v']) }]);
  expect(conversion.losses).toHaveLength(9000);
  expect(printedSpec(conversion).name).toBe('web');
});

test.each([
  ['a service', (name) => ({ ...yarnfile(), name })],
  ['a component', (name) => yarnfile({ name })],
  ["Slider's component", (name) => ({ components: { [name]: RESOURCES.components.web } })],
])('the name of %s may be as long as ours, and no longer', (_, named) => {
  expect(convert([named('a'.repeat(63))]).errors).toEqual([]);
  expect(convert([named('a'.repeat(64))]).errors[0].message).toContain('at most 63 characters');
});
