/** A Yarnfile's artifacts and config files, and the variables that differ by container. */
import { execFileSync } from 'node:child_process';
import { DOMParser } from '@xmldom/xmldom';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { printYaml } from '../../../lib/spec/convert/print.ts';
import { readSpecFile } from '../../../lib/spec/read/file.ts';
import { expandRole } from '../../../lib/spec/schema/references.ts';
import { convert, lastKeys, printedSpec, refusal } from '../helpers.ts';

const CONTAINER: Record<string, string> = { HERDWICK_INSTANCE: 'web-3', HERDWICK_INDEX: '3' };

const DOCKER = 'YARN_CONTAINER_RUNTIME_DOCKER';

const yarnfile = (web: object, service: object = {}): object => ({
  name: 'shop',
  resource: { memory: '64' },
  components: [{ name: 'web', number_of_containers: 1, launch_command: 'serve', ...web }],
  ...service,
});
const withFiles = (...files: object[]) => ({ configuration: { files } });
const config = (type: string, properties: object, more = {}) => ({
  type,
  dest_file: 'a',
  properties,
  ...more,
});

function lossless(file: object) {
  const conversion = convert([file]);
  expect(conversion.losses).toEqual([]);
  return printedSpec(conversion);
}

/** What `web-3` finds in `conf/a`, once its driver has filled in a template. */
function contentOf(file: object): string {
  const { text = '', template } = expandRole(lossless(file), 'web', () => 'peer').files['conf/a']!;
  if (!template) return text;
  return text.replace(/\$\$\{|\$\{(\w+)\}/g, (_, name) =>
    name ? (CONTAINER[name] ?? 'own') : '${',
  );
}

test.each([
  [{ artifact: { id: 'nginx:1' } }, { image: 'nginx:1' }],
  [
    { artifact: { type: 'tarball', id: '/apps/a b#1.tgz' } },
    { files: { lib: { from: 'hdfs:///apps/a%20b%231.tgz', unpack: true } } },
  ],
  [
    withFiles(
      { type: 'STATIC', src_file: 'file:/opt/a.jar' },
      { type: 'ARCHIVE', src_file: 'hdfs://nn:8020/b.zip', dest_file: 'b', visibility: 'PUBLIC' },
      { type: 'STATIC', src_file: 'https://example.com/c?v=%20', dest_file: 'c' },
    ),
    {
      files: {
        'a.jar': { from: 'file:///opt/a.jar' },
        b: { from: 'hdfs://nn:8020/b.zip', unpack: true },
        c: { from: 'https://example.com/c?v=%20' },
      },
    },
  ],
])('carries %j, from a component or the service', (keys, role) => {
  expect(lossless(yarnfile(keys)).roles.web).toMatchObject(role);
  expect(lossless(yarnfile({}, keys)).roles.web).toMatchObject(role);
});

test("Docker's options stay in env, but for those that the driver sets", () => {
  const env = {
    YARN_CONTAINER_RUNTIME_TYPE: 'docker',
    [`${DOCKER}_IMAGE`]: 'nginx',
    [`${DOCKER}_MOUNTS`]: '/srv/${SERVICE_NAME}:/srv:ro',
    [`${DOCKER}_RUN_OVERRIDE_DISABLE`]: 'false',
  };
  const configuration = { env, properties: { 'docker.network': 'bridge' } };
  const web = lossless(yarnfile({ run_privileged_container: true }, { configuration })).roles.web;
  expect([web?.image, web?.env]).toEqual([
    'nginx',
    {
      [`${DOCKER}_MOUNTS`]: '/srv/shop:/srv:ro',
      [`${DOCKER}_CONTAINER_NETWORK`]: 'bridge',
      [`${DOCKER}_RUN_PRIVILEGED_CONTAINER`]: 'true',
    },
  ]);
});

test("a component's file takes the properties that it lacks from the service's", () => {
  const own = withFiles(config('PROPERTIES', { b: 'own', c: '${SERVICE_NAME}' }));
  const file = yarnfile(own, withFiles(config('XML', { a: '1', b: '2' })));
  expect(contentOf(file)).toBe('a=1\nb=own\nc=shop\n');
  const conversion = convert([file]);
  expect(printYaml(conversion.document!, conversion)).toContain('          b=own');
});

test("a template's variables are YARN's, the env's and its other properties", () => {
  const content = '${COMPONENT_ID} ${ID} ${MODE} ${a.b} {{a.b}} ${HOME} $${x} ${web.main} $MODE';
  const configuration = {
    env: { MODE: 'fast', ID: '${COMPONENT_INSTANCE_NAME}.${SERVICE_NAME}' },
    files: [config('TEMPLATE', { content, 'a.b': '<${COMPONENT_NAME}>' })],
  };
  const readiness_check = { type: 'PORT', properties: { port: 80 } };
  expect(contentOf(yarnfile({ configuration, readiness_check }))).toBe(
    '3 web-3.shop fast <web> <web> ${HOME} $${x} ${web.main} $MODE',
  );
});

function readXml(text: string): Record<string, unknown> {
  const parser = new DOMParser({ normalizeLineEndings: (all) => all.replace(/\r\n?/g, '\n') });
  const found = [...parser.parseFromString(text, 'text/xml').getElementsByTagName('property')];
  return Object.fromEntries(found.map((each) => [...each.childNodes].map((n) => n.textContent)));
}

/** As `java.util.Properties` documents it, for lines that are not continued. */
function readProperties(text: string): Record<string, unknown> {
  const unescape = (part = '') =>
    part.replace(
      /\\u(\w{4})|\\(.)/g,
      (_, code, own) => own ?? String.fromCharCode(parseInt(code, 16)),
    );
  const lines = Buffer.from(text)
    .toString('latin1')
    .split(/[\r\n]/);
  const pairs = lines
    .filter((line) => !/^\s*([#!]|$)/.test(line))
    .map((line) => /^\s*((?:\\.|[^\\=:\s])*)\s*[=:]?\s*(.*)$/.exec(line) ?? []);
  return Object.fromEntries(pairs.map(([, key, value]) => [unescape(key), unescape(value)]));
}

const READERS: Record<string, (text: string) => unknown> = {
  XML: readXml,
  HADOOP_XML: readXml,
  PROPERTIES: readProperties,
  JSON: JSON.parse,
  YAML: (text) => parse(text, { version: '1.1' }),
};

const AWKWARD = [
  ...['</value>', '&amp;', ']]>', '"', "'", '\\', '\\u0041', '=', ': ', '#', '!', ' ', '- ', 'yes'],
  ...['\n', '\n', '\r', '\t', '\x85', '\u2028', 'é', '🐑', '$&', '${', '$${', '${hadoop.tmp}', 'a'],
];
const awkward = fc.array(fc.constantFrom(...AWKWARD), { maxLength: 5 }).map((all) => all.join(''));

test.each([...Object.keys(READERS), 'TEMPLATE'])('text stays text in %s', (type) => {
  const property = fc.property(awkward, awkward, awkward, fc.boolean(), (key, head, tail, late) => {
    const value = (index: string) => (late ? `${head}${index}${tail}` : `${head}${tail}`);
    const properties = (index: string) => ({ [`${key}k`]: '010', content: value(index) });
    const text = contentOf(yarnfile(withFiles(config(type, properties('${COMPONENT_ID}')))));
    const read = READERS[type];
    expect(read ? read(text) : text).toEqual(read ? properties('3') : value('3'));
  });
  fc.assert(property, { seed: 20_261_226, numRuns: type === 'TEMPLATE' ? 200 : 60 });
});

/** As in a container there is no stdin. With a socket there, bash would read the user's .bashrc. */
const outputOf = (command: unknown, options: object): string =>
  String(execFileSync('/bin/sh', ['-c', String(command)], { ...options, stdio: ['ignore'] }));

test.each(Object.entries(READERS))('%s may have no properties', (type, read) => {
  expect(read(contentOf(yarnfile(withFiles(config(type, {})))))).toEqual({});
});

test.each([
  ['{ sleep 0.1; echo a; } &>/dev/null; echo b', 'b\n'],
  ["[[ ${COMPONENT_ID} == [0-9] ]] && echo 'it'\\''s'", "it's\n"],
  ['source /dev/null', ''],
  ['echo -e a', 'a\n'],
  ['printenv ${COMPONENT_ID} PATH | tail -n 1', `${process.env.PATH}:/dev/bin\n`],
])('the command %j runs as in bash', (launch_command, output) => {
  const configuration = { env: { PATH: '$PATH:${WORK_DIR}/bin' } };
  const web = lossless(yarnfile({ launch_command, configuration })).roles.web!;
  const options = { cwd: '/dev', env: { ...CONTAINER, PATH: process.env.PATH } };
  expect(outputOf(web.command, options)).toBe(output);
});

test('the command exports what differs by container', () => {
  const env = { ID: "it's ${COMPONENT_INSTANCE_NAME} `x`", CONF: '$WORK_DIR/conf', PLAIN: 'a' };
  const launch_command = "cd /usr && printenv ID CONF && echo '${WORK_DIR}'";
  const web = lossless(yarnfile({ launch_command, configuration: { env } })).roles.web!;
  expect(web.env).toEqual({ PLAIN: 'a' });
  const options = { cwd: '/dev', env: { ...CONTAINER, PATH: process.env.PATH } };
  expect(outputOf(web.command, options)).toBe("it's web-3 `x`\n/dev/conf\n/dev\n");
});

const fetched = (type: string, src_file: string, properties = {}) =>
  withFiles(config(type, properties, { src_file }));

test.each([
  [withFiles(config('XML', {}, { dest_file: '/etc/a' })), ['dest_file'], ['conf/a']],
  [withFiles(config('XML', {}), config('JSON', {}, { dest_file: 'conf/a' })), [1], ['conf/a']],
  [withFiles(config('XML', { k: '${USER}', m: '${DB-0_HOST}' })), ['k', 'm'], ['conf/a']],
  [withFiles(config('XML', { k: '\x01' })), ['k'], ['conf/a']],
  [withFiles(config('JSON', { k: '${WORK_DIR}' })), ['k'], ['conf/a']],
  [withFiles(config('TEMPLATE', { content: '$${COMPONENT_ID}' })), ['content'], ['conf/a']],
  [withFiles(config('XML', {}, { mode: '0644' })), ['mode'], ['conf/a']],
  [fetched('TEMPLATE', '/a'), ['src_file'], ['conf/a']],
  [fetched('HADOOP_XML', '/a', { k: 'v' }), ['src_file', 'k'], ['conf/a']],
  [{ configuration: { properties: { 'docker.network': 'host' } } }, ['docker.network'], []],
  [
    {
      artifact: { id: 'a' },
      configuration: { env: { [`${DOCKER}_MOUNTS`]: '/d/${COMPONENT_ID}:/d' } },
    },
    [`${DOCKER}_MOUNTS`],
    [],
  ],
  [fetched('STATIC', 'a.jar'), ['src_file'], []],
  [
    { artifact: { id: 'a' }, launch_command: '', configuration: { env: { A: '${COMPONENT_ID}' } } },
    ['A'],
    [],
  ],
])('%j has a loss', (web, keys, names) => {
  const conversion = convert([yarnfile(web)]);
  expect(new Set(lastKeys(conversion.losses))).toEqual(new Set(keys));
  expect(Object.keys(printedSpec(conversion).roles.web?.files ?? {})).toEqual(names);
});

test.each([
  [{ artifact: { type: 'DOCKER' } }, 'artifact.id: is missing'],
  [{ artifact: { id: 'a b' } }, "artifact.id: must be an image's name"],
  [{ artifact: { id: 'a', type: 'ZIP' } }, 'artifact.type: must be one of'],
  [{ artifact: { id: 'a' }, launch_command: '' }, "runs its image's own command"],
  [withFiles(config('INI', {})), 'files[0].type: must be one of XML'],
  [withFiles({ type: 'XML' }), 'files[0].dest_file: must end in the name'],
  [withFiles(config('XML', {}, { dest_file: '..' })), 'files[0].dest_file: must end in the name'],
  [withFiles(config('XML', {}), config('XML', {})), 'files[1].dest_file: is used twice'],
  [withFiles(config('TEMPLATE', {})), 'files[0]: has no content'],
  [withFiles(config('JSON', { k: ['a'] })), 'files[0].properties.k: must be text'],
  [withFiles(config('STATIC', {})), 'files[0].src_file: is missing'],
  [fetched('STATIC', 'ftp://me:hunter2@host/a'), 'files[0]: has a user or a password'],
])('%j is an error', (web, expected) => {
  const { message } = refusal(() => readSpecFile(JSON.stringify(yarnfile(web)), 'y.json'));
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
});

test.each(['${A}', '{{b}}'])('a file that %s would make huge is refused', (variable) => {
  const long = 'a'.repeat(30_000);
  const files = [config('TEMPLATE', { content: variable.repeat(5000), b: long })];
  const file = yarnfile({ configuration: { env: { A: long }, files } });
  expect(refusal(() => convert([file])).message).toContain('larger than 128 KiB');
});

test.each(["a;b&c'd", '"x" `echo y` $(echo z)', 'a\\b #c', '~ >out', 'plain, é'])(
  'the env value %j stays text wherever the command has it',
  (value) => {
    const launch_command = `printf '%s\\n' "$(printf '%s ' \${A})" "\${A}" '\${A}' "$(printf %s '\${A}')"`;
    const web = lossless(yarnfile({ launch_command, configuration: { env: { A: value } } })).roles
      .web!;
    const options = { cwd: '/dev', env: web.env };
    expect(outputOf(web.command, options)).toBe(`${value} \n${value}\n${value}\n${value}\n`);
  },
);

test('only a space that starts a property is escaped', () => {
  const file = yarnfile(withFiles(config('PROPERTIES', { k: ' ${SERVICE_NAME} b' })));
  expect(lossless(file).roles.web?.files?.['conf/a']?.text).toBe('k=\\ shop b\n');
});
