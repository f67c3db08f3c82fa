// Builds the release from git history, once, into .cache.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { doOnce } from '../clusters/once.ts';
import { run } from '../clusters/tether.ts';
import { ROOT } from '../support/bin.ts';
import type { Prerequisite } from '../support/prerequisite.ts';

const COMMIT = 'c9a1f59d3bb5afe8bfc815f80c94ec5e6d600feb';
const LOCK = 'package-lock.json';

export const RELEASE: Prerequisite[] = [
  {
    name: `git, with the release's commit ${COMMIT.slice(0, 7)} in the clone (in a shallow one, run git fetch --unshallow)`,
    probe: ['git', '-C', ROOT, 'cat-file', '-e', `${COMMIT}^{tree}`],
  },
];

/** The path of the release's `herdwick`. */
export async function buildRelease(): Promise<string> {
  // While this clone locks all of its dependencies too, Node finds those in a folder further up.
  const itsLock = execFileSync('git', ['-C', ROOT, 'show', `${COMMIT}:${LOCK}`], {
    maxBuffer: Infinity,
  });
  const [its, ours] = [itsLock, readFileSync(join(ROOT, LOCK))].map(
    (lock) => JSON.parse(`${lock}`).packages,
  );
  const shares = Object.keys(its).every(
    (path) => !path || its[path].version === ours[path]?.version,
  );
  const dir = join(ROOT, '.cache/release', shares ? COMMIT : `${COMMIT}-installed`);
  const bin = join(dir, 'dist/herdwick.js');

  async function work(): Promise<void> {
    const draft = `${dir}.new`;
    for (const path of [dir, draft]) rmSync(path, { recursive: true, force: true });
    mkdirSync(draft, { recursive: true });
    const archive = join(draft, 'source.tar');
    await runIn(ROOT, 'git', 'archive', '--output', archive, COMMIT);
    await runIn(draft, 'tar', '-xf', archive);
    rmSync(archive);
    if (!shares) await runIn(draft, process.execPath, 'infra/setup.js');
    await runIn(draft, process.execPath, 'infra/build.js', '--no-types');
    renameSync(draft, dir);
  }

  const done = (): boolean => existsSync(bin);
  await doOnce({ lock: dir, doing: 'Building the release', done, work }, {});
  return bin;
}

async function runIn(cwd: string, ...argv: string[]): Promise<void> {
  const { ok, output } = await run({ argv, cwd, env: process.env });
  if (!ok) throw new Error(`Cannot build the release: ${argv.join(' ')} failed.\n${output}`);
}
