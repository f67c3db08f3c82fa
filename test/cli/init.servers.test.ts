import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readSpecFile } from '../../lib/spec/read/file.ts';
import { box } from '../bin/workers.ts';

const read = (name) => readFileSync(join(box.dir, name), 'utf8');

test('init writes one spec as YAML or as JSON, and the schema that both name', async () => {
  // A name that YAML would read as something else.
  for (const file of [[], ['app.json']]) {
    expect(await box.herdwick('init', ...file, '--name', 'null')).toMatchObject({ code: 0 });
  }
  const [yaml, json] = ['herdwick.yaml', 'app.json'].map((name) => readSpecFile(read(name), name));
  expect(yaml).toMatchObject({ spec: { name: 'null' }, notes: [] });
  expect(json).toEqual(yaml);
  const { $schema } = JSON.parse(read('app.json'));
  expect(read('herdwick.yaml')).toContain(`$schema=${$schema}\n`);
  expect(read($schema)).toBe((await box.herdwick('schema')).stdout);
});

test('init overwrites no spec, and says what is in its way', async () => {
  box.file('herdwick.yaml', 'mine');
  const refusal = { code: 4, stderr: expect.stringContaining('it exists') };
  expect(await box.herdwick('init')).toMatchObject(refusal);
  expect(read('herdwick.yaml')).toBe('mine');
  expect((await box.herdwick('init', 'no/such.yaml')).stderr).toContain('folder does not exist');
  expect(await box.herdwick('init', 'herdwick.schema.json')).toMatchObject({ code: 2 });
  expect(await box.herdwick('init', '-')).toMatchObject({ code: 2 });
});
