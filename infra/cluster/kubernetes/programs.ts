import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tryLock } from '../lock.ts';
import type { Progress } from '../maven.ts';
import { run } from '../tether.ts';
import { waitFor } from '../wait.ts';

const CACHE = join(import.meta.dirname, '../../../.cache/kubernetes');
const PACKAGES = ['kubernetes-server=1.34.3', 'etcd=3.4.16', 'openssl=3'];

/** The folder of the programs. Only the first call needs micromamba or the network. */
export async function installKubernetes({ signal, say }: Progress = {}): Promise<string> {
  const hash = createHash('sha256').update(PACKAGES.join(' ')).digest('hex');
  const prefix = join(CACHE, hash.slice(0, 16));
  // It is written last, so an interrupted download is never taken for a finished one.
  const finished = join(prefix, 'finished');
  if (!existsSync(finished)) {
    say?.(`Fetching ${PACKAGES[0]} and what goes with it. This is needed only once.`);
    const patience = { signal, timeoutMs: Infinity };
    const unlock = await waitFor('another download', () => tryLock(CACHE), patience);
    try {
      if (!existsSync(finished)) await download(prefix, signal);
      writeFileSync(finished, '');
    } finally {
      unlock();
    }
  }
  return join(prefix, 'bin');
}

async function download(prefix: string, signal?: AbortSignal): Promise<void> {
  mkdirSync(CACHE, { recursive: true });
  if (!(await run({ argv: ['micromamba', '--version'], cwd: CACHE }, signal)).ok) {
    throw new Error('micromamba is needed, but `micromamba --version` fails.');
  }
  rmSync(prefix, { recursive: true, force: true });
  const argv = [
    ...['micromamba', 'create', '--yes', '--quiet', '--prefix', prefix],
    ...['--override-channels', '--channel', 'conda-forge', ...PACKAGES],
  ];
  const { ok, output } = await run({ argv, cwd: CACHE }, signal);
  if (!ok) throw new Error(`micromamba failed: ${output}`);
}
