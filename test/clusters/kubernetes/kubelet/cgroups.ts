// A node's cgroups: one in each v1 hierarchy, below this process's own, whose limits thus still hold.
import { mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessGone } from '../../gone.ts';
import { waitFor } from '../../wait.ts';

/** Their folders, which need not exist yet. */
export function cgroupsNamed(name: string): string[] {
  const hierarchies = readFileSync('/proc/self/cgroup', 'utf8').matchAll(
    /^\d+:(?:name=)?([^:\n]+):(.*)$/gm,
  );
  return [...hierarchies].map(([, controllers, own]) =>
    join('/sys/fs/cgroup', controllers!, own!, name),
  );
}

export function createCgroup(dir: string): void {
  mkdirSync(dir);
  // A new cpuset has no CPUs and no memory, and takes no process until it does.
  for (const file of ['cpuset.cpus', 'cpuset.mems']) {
    const inherited = unlessGone(() => readFileSync(join(dir, '..', file)));
    if (inherited) writeFileSync(join(dir, file), inherited);
  }
}

/** With all below it. It waits for the last of their processes to end. */
export async function removeCgroup(dir: string): Promise<void> {
  const removed = (): boolean => {
    try {
      unlessGone(() => removeTree(dir));
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EBUSY') return false;
      throw error;
    }
  };
  await waitFor(`${dir} to empty`, removed);
}

function removeTree(dir: string): void {
  for (const entry of readdirSync(dir, { withFileTypes: true })) {
    if (entry.isDirectory()) unlessGone(() => removeTree(join(dir, entry.name)));
  }
  rmdirSync(dir);
}
