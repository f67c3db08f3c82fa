// The real programs that the examples run, from conda-forge. It takes nothing from vitest.
import { installFromConda } from '../clusters/conda.ts';
import type { Progress } from '../clusters/maven.ts';
import type { Prerequisite } from '../support/prerequisite.ts';

const PACKAGES = ['etcd=3.4.16', 'redis-server=8', 'nginx=1', 'postgresql=18'];

export const STOCK: Prerequisite[] = [
  { name: 'micromamba', probe: ['micromamba', '--version'] },
  { name: "util-linux's setpriv and setsid", probe: ['setsid', 'setpriv', '--version'] },
];

/** Gives their prefix. `folder` is relative to the cache. */
export const installStock = (progress: Progress = {}, folder = 'stock'): Promise<string> =>
  installFromConda(folder, PACKAGES, progress);
