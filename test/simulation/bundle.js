// Loads the simulator with the product's own source, but for limits that a seed may set and, if one
// is named, a planted bug.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { withShellInlined } from '../../infra/inline-shell.js';
import { BUGS } from './bugs.js';

const ROOT = join(import.meta.dirname, '../..');

function withVariables(source) {
  const names = [...source.matchAll(/export const (\w+)/g)].map(([, name]) => `${name} = ${name}`);
  const setter = `export function setLimits(to) { ({ ${names.join()} } = to); }`;
  return source.replaceAll('export const', 'export let') + setter;
}

export function sourceOf(file, bug) {
  const source = readFileSync(join(ROOT, file), 'utf8');
  if (file === 'lib/state/model/limits.ts') return withVariables(source);
  const [where, right, wrong] = BUGS[bug] ?? [];
  if (where !== file) return source;
  if (source.split(right).length !== 2) throw new Error(`The bug ${bug} no longer fits ${file}.`);
  return source.replace(right, () => wrong);
}

export async function loadSimulator(bug) {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-simulator-'));
  const outfile = join(dir, 'simulate.mjs');
  const load = ({ path }) => ({
    contents: withShellInlined(sourceOf(relative(ROOT, path), bug), path),
    loader: 'ts',
  });
  try {
    await build({
      entryPoints: [join(import.meta.dirname, 'simulate.ts')],
      ...{ outfile, bundle: true, format: 'esm', platform: 'node', target: 'node20' },
      banner: {
        js: `const require = (await import('node:module')).createRequire(import.meta.url);`,
      },
      alias: { fflate: join(import.meta.dirname, 'no-compression.js') },
      plugins: [{ name: 'ours', setup: (to) => to.onLoad({ filter: /\.ts$/ }, load) }],
    });
    return (await import(outfile)).simulate;
  } finally {
    rmSync(dir, { recursive: true });
  }
}
