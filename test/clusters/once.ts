import { tryLock } from './lock.ts';
import type { Progress } from './maven.ts';
import { waitFor } from './wait.ts';

interface Chore {
  /** Chores with the same lock take turns, across processes too. */
  lock: string;
  /** Such as "Fetching etcd". */
  doing: string;
  done(): boolean | Promise<boolean>;
  work(): Promise<void>;
}

/** Set-up whose result stays on disk. */
export async function doOnce(chore: Chore, { signal, say }: Progress): Promise<void> {
  if (await chore.done()) return;
  say?.(`${chore.doing}. This is needed only once.`);
  const patience = { signal, timeoutMs: Infinity };
  const unlock = await waitFor('another set-up', () => tryLock(chore.lock), patience);
  try {
    if (!(await chore.done())) await chore.work();
  } finally {
    unlock();
  }
}
