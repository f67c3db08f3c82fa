import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { inlineShell } from '../../infra/inline-shell.js';

test('the command loads the table of drivers at its start, and no driver', async () => {
  const { metafile } = await build({
    absWorkingDir: join(import.meta.dirname, '../..'),
    entryPoints: ['bin/main.ts'],
    bundle: true,
    packages: 'external',
    format: 'esm',
    write: false,
    metafile: true,
    plugins: [inlineShell],
  });
  const loaded = new Set(['bin/main.ts']);
  for (const file of loaded) {
    for (const { path, kind, external } of metafile.inputs[file]!.imports) {
      if (kind === 'import-statement' && !external) loaded.add(path);
    }
  }
  expect(loaded).toContain('bin/driver-table.ts');
  expect([...loaded].filter((file) => file.startsWith('lib/drivers/'))).toEqual([]);
});
