// Tells an app that was destroyed from one that the store has lost. Neither exists, but only a
// destroyed one has a state that has come of the commit at which it was last seen.
import pLimit from 'p-limit';
import type { DestroyedCall } from '../../protocol/rm.ts';
import { LOADS_AT_ONCE } from '../limits.ts';
import type { Store } from '../store.ts';
import { descendsFrom } from './lineage.ts';

type Seen = DestroyedCall['commits'][number];

/** Returns the names of those apps that have been destroyed since they were seen. */
export async function destroyedAmong(store: Store, seen: Seen[]): Promise<string[]> {
  const limit = pLimit(LOADS_AT_ONCE);
  const verdicts = await Promise.all(seen.map((each) => limit(isDestroyed, store, each)));
  return seen.filter((_, index) => verdicts[index]).map(({ app }) => app);
}

async function isDestroyed(store: Store, { app, commit }: Seen): Promise<boolean> {
  const latest = await store.latest(app);
  const { exists, version } = latest.state;
  return !exists && parseInt(commit) < version && descendsFrom(store.table, app, latest, commit);
}
