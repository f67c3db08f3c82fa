import { rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: { herdwick: 'functions/node/main.ts' },
  outdir: 'dist',
  bundle: true,
  // Client commands then start without loading the store, the AWS SDK or the drivers.
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  logLevel: 'warning',
});
