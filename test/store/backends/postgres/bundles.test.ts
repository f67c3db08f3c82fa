import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { ROOT } from '../../../support/bin.ts';

async function packagesOf(entry) {
  const options = { bundle: true, packages: 'external', format: 'esm', platform: 'node' };
  const entryPoints = [join(ROOT, entry)];
  const { metafile } = await build({ ...options, entryPoints, write: false, metafile: true });
  return Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
}

test('only the command reaches `pg`, which stays out of the bundles for Workers and Lambda', async () => {
  expect(await packagesOf('bin/stores/shared.ts')).toContain('pg');
  for (const entry of ['worker', 'lambda', 'server']) {
    const packages = await packagesOf(`functions/${entry}.ts`);
    expect(packages).toContain('hono');
    expect(packages.filter((name) => /^(pg|undici)\b/.test(name))).toEqual([]);
  }
});
