// The folder that the user names. It may hold other things, so a cluster keeps to `env` and to a
// subfolder named after its kind.
import { existsSync, mkdirSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tryLock } from './lock.ts';

/** Marks a subfolder as one that a later start may empty. */
const MARK = '.herdwick-cluster';

export interface Workspace {
  /** Empty at first, and kept afterwards for the sake of its logs. */
  dir: string;
  /** Writes `env` in one step, as others poll for it. */
  publish(variables: Record<string, string>): string;
  release(): void;
}

export async function claimWorkspace(path: string, kind: string): Promise<Workspace> {
  mkdirSync(path, { recursive: true });
  const root = realpathSync(path);
  const unlock = await tryLock(root);
  if (!unlock)
    throw new Error(`${path} is in use by a running cluster. Stop it, or give another --dir.`);

  const dir = join(root, kind);
  const env = join(root, 'env');
  if (existsSync(dir) && !existsSync(join(dir, MARK))) {
    unlock();
    throw new Error(`${dir} exists and is not a test cluster's. Move it, or give another --dir.`);
  }
  rmSync(env, { force: true });
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir);
  writeFileSync(join(dir, MARK), '');

  return {
    dir,
    publish(variables) {
      const lines = Object.entries(variables).map(([name, value]) => `${name}=${value}\n`);
      writeFileSync(join(dir, 'env'), lines.join(''));
      renameSync(join(dir, 'env'), env);
      return lines.join('');
    },
    release() {
      rmSync(env, { force: true });
      unlock();
    },
  };
}
