import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Progress } from './maven.ts';
import { doOnce } from './once.ts';
import { run } from './tether.ts';

/** The prefix that holds the packages. Only the first call needs micromamba or the network. */
export async function installFromConda(
  name: string,
  packages: string[],
  progress: Progress,
): Promise<string> {
  const cache = join(import.meta.dirname, '../../.cache', name);
  const hash = createHash('sha256').update(packages.join(' ')).digest('hex');
  const prefix = join(cache, hash.slice(0, 16));
  // It is written last, so an interrupted download is never taken for a finished one.
  const finished = join(prefix, 'finished');
  const work = async (): Promise<void> => {
    mkdirSync(cache, { recursive: true });
    if (!(await run({ argv: ['micromamba', '--version'], cwd: cache }, progress.signal)).ok) {
      throw new Error('micromamba is needed, but `micromamba --version` fails.');
    }
    rmSync(prefix, { recursive: true, force: true });
    const argv = [
      ...['micromamba', 'create', '--yes', '--quiet', '--prefix', prefix],
      ...['--override-channels', '--channel', 'conda-forge', ...packages],
    ];
    const { ok, output } = await run({ argv, cwd: cache }, progress.signal);
    if (!ok) throw new Error(`micromamba failed: ${output}`);
    writeFileSync(finished, '');
  };
  const doing = `Fetching ${packages[0]} and what goes with it`;
  await doOnce({ lock: cache, doing, done: () => existsSync(finished), work }, progress);
  return prefix;
}
