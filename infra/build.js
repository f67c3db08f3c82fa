// Builds dist/. Programs may be running from it, so each file is replaced whole and in place.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import buildDashboard from '../lib/dashboard/build.js';
import { inlineShell } from './inline-shell.js';

/** A program that began on an earlier build loads its chunks when it first needs them. */
const KEEP_STALE_MS = 3_600_000;

const TYPES = 'dist/types';
const TYPES_STAMP = join(TYPES, '.sources');

const { values: flags } = parseArgs({
  options: { clean: { type: 'boolean' }, 'no-types': { type: 'boolean' } },
});

const libraries = [
  { name: 'client', platform: 'neutral', entry: 'lib/client/index.ts' },
  { name: 'worker', platform: 'node', entry: 'lib/worker/index.ts' },
  { name: 'server', platform: 'neutral', entry: 'functions/server.ts' },
];

function replace(path, text) {
  const draft = `${path}.${process.pid}.new`;
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(draft, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  fs.renameSync(draft, path);
}

function hashOf(paths) {
  const hash = createHash('sha256');
  for (const path of paths)
    hash.update(path).update(fs.existsSync(path) ? fs.readFileSync(path) : '');
  return hash.digest('hex');
}

async function bundle(name, entry, options) {
  const { outputFiles } = await build({
    entryPoints: { [name]: entry },
    outdir: 'dist',
    bundle: true,
    packages: 'external',
    format: 'esm',
    target: 'node20',
    logLevel: 'warning',
    write: false,
    plugins: [inlineShell],
    ...options,
  });
  // The entry comes last, so that it never names a chunk that is not there yet.
  const isEntry = ({ path }) => Number(path === resolve(`dist/${name}.js`));
  outputFiles.sort((a, b) => isEntry(a) - isEntry(b));
  for (const { path, text } of outputFiles) replace(path, text);
}

/** This takes many times as long as the bundles, so it is skipped while the sources are the same. */
async function declare() {
  const entries = libraries.map(({ entry }) => entry);
  const stampOf = (sources) => {
    const hash = hashOf([
      'package-lock.json',
      'tsconfig.json',
      'infra/build.js',
      ...entries,
      ...sources,
    ]);
    return [hash, ...sources].join('\n');
  };
  const stamp = fs.existsSync(TYPES_STAMP) ? fs.readFileSync(TYPES_STAMP, 'utf8') : '';
  if (stamp === stampOf(stamp.split('\n').slice(1))) return;

  const { default: ts } = await import('typescript');
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  const program = ts.createProgram(entries, {
    ...ts.convertCompilerOptionsFromJson(config.compilerOptions, '.').options,
    noEmit: false,
    declaration: true,
    emitDeclarationOnly: true,
    stripInternal: true,
    // `npm run typecheck` does that.
    noCheck: true,
    rootDir: '.',
    outDir: TYPES,
  });
  const sources = program.getSourceFiles().filter((file) => !file.isDeclarationFile);
  const fresh = stampOf(sources.map(({ fileName }) => relative('.', fileName)));
  const { diagnostics } = program.emit(undefined, replace);
  if (diagnostics.length > 0) {
    throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})));
  }
  replace(TYPES_STAMP, fresh);
}

function removeStaleChunks() {
  for (const name of fs.readdirSync('dist')) {
    // Another build may have renamed or removed it meanwhile.
    const stats = fs.statSync(join('dist', name), { throwIfNoEntry: false });
    const stale = stats?.isFile() && stats.mtimeMs < Date.now() - KEEP_STALE_MS;
    if (stale) fs.rmSync(join('dist', name), { force: true });
  }
}

// `npx herdwick` in a clone links the package, which runs `prepare`. That would hold up the command.
const { npm_command: command, npm_lifecycle_event: script } = process.env;
if (command === 'exec' && script === 'prepare' && fs.existsSync('dist/herdwick.js')) process.exit();

if (flags.clean) fs.rmSync('dist', { recursive: true, force: true });
await buildDashboard();
await Promise.all([
  // With splitting, client commands start without loading the store, the AWS SDK or the drivers.
  bundle('herdwick', 'bin/main.ts', { platform: 'node', splitting: true }),
  ...libraries.map(({ name, entry, platform }) => bundle(name, entry, { platform })),
]);
removeStaleChunks();
if (!flags['no-types']) await declare();
