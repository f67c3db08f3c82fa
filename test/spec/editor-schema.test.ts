import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatSpec, parseSpec, specFileSchema } from '../../lib/spec/schema/parse.ts';

const validate = new Ajv({ allowUnionTypes: true, strictTypes: false }).compile(specFileSchema());
const faultsIn = (document) => (validate(document) ? [] : validate.errors);
const withRole = (keys) => ({ name: 'app', roles: { web: { command: 'true', ...keys } } });
const filesIn = (dir, ending) =>
  readdirSync(dir, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${dir}/${name}`);

test.each(filesIn('examples', '.yaml'))('an editor finds no fault in %s', (path) => {
  expect(faultsIn(parse(readFileSync(path, 'utf8'), { merge: true }))).toEqual([]);
});

test('nor in the specs of the docs', () => {
  const specs = ['README.md', ...filesIn('docs', '.md')]
    .flatMap((path) => [...readFileSync(path, 'utf8').matchAll(/```yaml\n(name: .*?)```/gs)])
    .map(([, text]) => parse(text, { merge: true }));
  expect(specs).not.toEqual([]);
  expect(specs.flatMap(faultsIn)).toEqual([]);
});

test('nor in a spec as the server gives it back', () => {
  const spec = parseSpec({ ...withRole({ health: {}, ready: { command: 'true' } }), gang: {} });
  expect(faultsIn(formatSpec(spec))).toEqual([]);
});

test.each([
  { command: ['sleep', 600], env: { N: 1, ON: true } },
  { after: 'db', ports: 'http' },
  { files: { 'a.js': './a.js' } },
  { files: ['./a.js'] },
])('nor in the short form %j', (keys) => {
  expect(faultsIn(withRole(keys))).toEqual([]);
});

test.each([
  { instnaces: 2 },
  { instances: -1 },
  { restart: 'sometimes' },
  { command: undefined },
  { env: { A: [] } },
  { files: { a: { form: './a' } } },
  { stop: { grace: 30 } },
])('it finds the fault in %j', (keys) => {
  expect(faultsIn(withRole(keys))).not.toEqual([]);
});
