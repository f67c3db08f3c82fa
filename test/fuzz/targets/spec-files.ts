// The readers of whole documents. What one accepts must also be written out and read back.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson, refuseProto } from '../../../functions/http/body.ts';
import { Problem } from '../../../lib/protocol/problem.ts';
import { convertFiles } from '../../../lib/spec/convert/convert.ts';
import { printYaml } from '../../../lib/spec/convert/print.ts';
import { readSpecFile } from '../../../lib/spec/read/file.ts';
import { MAX_FILE_BYTES, MAX_ROLES, MAX_SPEC_BYTES } from '../../../lib/spec/schema/limits.ts';
import { formatSpec, parseSpec } from '../../../lib/spec/schema/parse.ts';
import { PLACEHOLDER } from '../../../lib/spec/schema/placeholder.ts';
import { SpecError } from '../../../lib/spec/spec-error.ts';
import type { Random } from '../../support/random.ts';
import { textMutator } from '../mutate/text.ts';
import { treeMutator } from '../mutate/tree.ts';
import { APP_CONFIG, RESOURCES } from '../seeds/slider.ts';
import { SPECS, YAML_SPEC } from '../seeds/specs.ts';
import { YARNFILES } from '../seeds/yarnfiles.ts';
import type { Target } from '../target.ts';

const SYNTAX = [
  '- ',
  ': ',
  '? ',
  '&a ',
  '*a',
  '*shared',
  '<<: ',
  '!!map ',
  '---\n',
  '|+\n',
  '\n  ',
];
const VARIABLES = [
  '${MODE}',
  '${SELF}',
  '${COMPONENT_ID}',
  '${WORK_DIR}',
  '{{who}}',
  '${db-0.sql}',
];
const mutateText = textMutator(SYNTAX, MAX_FILE_BYTES);

const json = (value: unknown) => JSON.stringify(value, null, 1);
const times = (length: number, make) => Array.from({ length }, (_, at) => make(at));
const keyed = (length: number, make) => Object.fromEntries(times(length, make));
const isSpecError = (error: Error) => error instanceof SpecError;

/** By its structure while it is still JSON, and otherwise as text. */
function documentMutator(donors: unknown[], maxLength: number) {
  const mutateTree = treeMutator(donors, VARIABLES, maxLength);
  return (text: string, random: Random): string => {
    let tree;
    try {
      tree = text.length < maxLength && random.chance(0.85) && parseJson(Buffer.from(text));
    } catch {
      // It is YAML, or was broken by an earlier change.
    }
    return tree ? JSON.stringify(mutateTree(tree, random)) : mutateText(text, random);
  };
}

function textsIn(dir: string, prefix = ''): string[] {
  const names = readdirSync(dir).filter(
    (name) => name.startsWith(prefix) && name.endsWith('.json'),
  );
  return names.sort().map((name) => readFileSync(join(dir, name), 'utf8'));
}

/** An error here must not pass for a refusal of the input. */
function readBack<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    assert.fail(`what it wrote cannot be read back: ${error.message}`);
  }
}

function checkSpec(spec): void {
  const written = JSON.stringify(formatSpec(spec));
  assert.equal(JSON.stringify(formatSpec(readBack(() => parseSpec(JSON.parse(written))))), written);
}

function convert(texts: string[]): void {
  const conversion = convertFiles(texts.map((text, at) => ({ text, fileName: `${at}.json` })));
  const { document, errors } = conversion;
  assert(document || errors.length > 0, 'it gave neither a document nor an error');
  if (!document) throw new SpecError(errors);
  const printed = printYaml(document, conversion).join('\n').replaceAll(PLACEHOLDER, 'run');
  readBack(() => readSpecFile(printed, 'printed.yaml'));
}

/** Whatever is copied once for each of many entries takes gigabytes. */
const LONG = 'a'.repeat(100_000);
const many = (value: unknown, length = 5000) => keyed(length, (at) => [`k${at}`, value]);

const BRACKETS = {
  'a long key above many values': () =>
    json({ name: 'a', roles: { [LONG.slice(40_000)]: many(1) } }),
  'deep lists': () => '['.repeat(100_000),
  'deep maps': () => `${'{"roles":'.repeat(10_000)}1${'}'.repeat(10_000)}`,
  '__proto__ keys': () => '{"__proto__":{"a":1},"name":"a","roles":{"__proto__":{"command":"a"}}}',
};

const LOCAL_FILE = { base64: 'aGk=', text: 'hi', executable: false };
const readLocal = (from: string) =>
  from.endsWith('conf') ? { folder: new Map([['a/b', LOCAL_FILE]]) } : { file: LOCAL_FILE };

export const specFile: Target<string> = {
  seeds: [YAML_SPEC, `// A comment\n${json(SPECS[0])}`, ...SPECS.map(json), json(YARNFILES[0])],
  hostile: {
    ...BRACKETS,
    'deep blocks': () => '- '.repeat(100_000),
    'stray brackets': () => '}'.repeat(MAX_FILE_BYTES),
    'stray quotes in a list': () => `[${'"'.repeat(MAX_FILE_BYTES - 1)}`,
    'empty pairs': () => `[${':,'.repeat(MAX_FILE_BYTES / 2 - 1)}]`,
    'an alias bomb': () =>
      `a0: &a0 [x]\n${times(30, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`).join('\n')}`,
    'a long text under many aliases': () => `a: &a ${LONG}\nroles: [${'*a,'.repeat(5000)}]`,
    'a long key under many aliases': () => `a: &a {"${LONG}": 1}\nroles: [${'*a,'.repeat(5000)}]`,
    'an alias in its own anchor': () => 'roles: &a { <<: *a }',
  },
  mutate: documentMutator(SPECS, MAX_FILE_BYTES),
  read: (text) => checkSpec(readSpecFile(text, 'spec.yaml', readLocal).spec),
  refuses: isSpecError,
  inputsPerRound: 60,
};

/** As the functions take it. */
export const specBody: Target<string> = {
  seeds: SPECS.map(json),
  hostile: {
    ...BRACKETS,
    'long names in many hints': () => {
      const roles = keyed(20, (at) => [`${LONG.slice(0, 2500)}${at}`, { command: 'a' }]);
      return JSON.stringify({ name: 'a', env: many('${a.b}', 4500), roles });
    },
    'a start order with many paths': () => {
      const role = (at) => [`r${at}`, { command: 'a', after: times(at, (other) => `r${other}`) }];
      return JSON.stringify({ name: 'a', roles: keyed(MAX_ROLES, role) });
    },
  },
  mutate: documentMutator(SPECS, MAX_SPEC_BYTES),
  read(text) {
    const body = parseJson(Buffer.from(text).subarray(0, MAX_SPEC_BYTES));
    refuseProto(body);
    checkSpec(parseSpec(body));
  },
  refuses: (error) => error instanceof Problem || isSpecError(error),
  inputsPerRound: 100,
};

const serviceWith = (env: object, length = 1) =>
  JSON.stringify({
    ...YARNFILES[0],
    configuration: { env },
    components: times(length, (at) => ({ name: `c${at}`, launch_command: 'run' })),
  });

export const yarnfile: Target<string> = {
  seeds: YARNFILES.map(json),
  hostile: {
    'a long value, used often': () =>
      serviceWith({ A: 'a'.repeat(60_000), B: '${A}'.repeat(10_000) }),
    'a long name in many values': () => serviceWith(many('x${SERVICE_NAME}')).replace('site', LONG),
    'a long text under many aliases': () =>
      serviceWith({ A: '', ...many('*') })
        .replace('""', `&a "\${SERVICE_NAME}${LONG}"`)
        .replaceAll('"*"', ' *a '),
    'a long component name in many messages': () => {
      const placement_policy = { constraints: times(5000, () => ({ type: 'a' })) };
      return json({ name: 'a', components: [{ name: LONG, placement_policy }] });
    },
    'many values that every component inherits': () =>
      serviceWith(
        keyed(2000, (at) => [`V${at}`, '${COMPONENT_ID}']),
        MAX_ROLES,
      ),
  },
  corpus: (dir) => textsIn(join(dir, 'yarn-services')),
  mutate: documentMutator(YARNFILES, MAX_FILE_BYTES),
  read: (text) => convert([text]),
  refuses: isSpecError,
  inputsPerRound: 40,
};

const mutateSlider = documentMutator([RESOURCES, APP_CONFIG], MAX_FILE_BYTES);

export const slider: Target<string[]> = {
  seeds: [[json(RESOURCES)], [json(RESOURCES), json(APP_CONFIG)]],
  hostile: {
    'a long component name above many settings': () => [
      json({
        ...RESOURCES,
        components: { [LONG]: { ...RESOURCES.components.MASTER, ...many('1') } },
      }),
    ],
    'a long component name that inherits much': () => [
      json({ ...RESOURCES, components: { [LONG]: RESOURCES.components.MASTER } }),
      json({ global: keyed(5000, (at) => [`env.V${at}`, '']) }),
    ],
    'many components that resources.json lacks': () => {
      const role = (at) => [`${'r'.repeat(2000)}${at}`, RESOURCES.components.MASTER];
      const stray = (at) => [`${'r'.repeat(60)}${at}`, {}];
      return [
        json({ ...RESOURCES, components: keyed(MAX_ROLES, role) }),
        json({ ...APP_CONFIG, components: keyed(2000, stray) }),
      ];
    },
  },
  corpus(dir) {
    const configs = textsIn(join(dir, 'slider'), 'appconfig');
    const all = textsIn(join(dir, 'slider'), 'resources');
    return all.map((resources, at) => [resources, configs[at % configs.length]]);
  },
  mutate(texts, random) {
    const at = random.between(0, texts.length - 1);
    return texts.with(at, mutateSlider(texts[at], random));
  },
  read: convert,
  refuses: isSpecError,
  inputsPerRound: 50,
};
