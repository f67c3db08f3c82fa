import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { localReader } from '../../lib/cli/local-files.ts';
import { readSpecFile } from '../../lib/spec/read/file.ts';

const SPECS = readdirSync('examples', { recursive: true }).filter((name) => /\.yaml$/.test(name));

test.each(SPECS)('examples/%s is read without notes', (name) => {
  const path = `examples/${name}`;
  const { spec, notes } = readSpecFile(
    readFileSync(path, 'utf8'),
    name,
    localReader(dirname(path)),
  );
  expect(notes).toEqual([]);
  expect(Object.keys(spec.roles)).not.toEqual([]);
});
