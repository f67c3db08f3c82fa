// The lint of the shell scripts. It is not part of `npm run lint`, which needs only Node.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/bin.ts';
import { describeWith } from './support/prerequisite.ts';

describeWith([{ name: 'shellcheck', probe: ['shellcheck', '--version'] }], 'shellcheck', () => {
  test('finds nothing in the scripts under lib', () => {
    const scripts = readdirSync(join(ROOT, 'lib'), { recursive: true, encoding: 'utf8' })
      .filter((path) => path.endsWith('.sh'))
      .map((path) => join('lib', path));
    expect(scripts).not.toEqual([]);
    const options = { cwd: ROOT, encoding: 'utf8' } as const;
    const { status, stdout, stderr } = spawnSync('shellcheck', scripts, options);
    expect(status, stdout + stderr).toBe(0);
  });
});
