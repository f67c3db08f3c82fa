// `npm run site`, for the tests. They run after the build, so this leaves that out.
import { join } from 'node:path';
import { run } from '../clusters/tether.ts';
import { ROOT } from '../support/bin.ts';
import { FORMS } from './forms.ts';

/** The command ends by itself before this, but for the first download of its programs. */
export const timeoutOf = (form: string): number => FORMS[form].limitMs + 300_000;

export function runSite(...flags: string[]) {
  const argv = [
    process.execPath,
    '--import',
    'tsx',
    join(import.meta.dirname, 'main.ts'),
    ...flags,
  ];
  return run({ argv, cwd: ROOT, env: process.env });
}
