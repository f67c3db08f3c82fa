// The ZooKeeper credential of a run's workers. It is kept in the checkpoint, since a worker must be
// able to write its predecessor's nodes even if the webhook secret has changed between the two.
import type { RunRef } from '../../protocol/rm.ts';
import { type Entry, readCheckpoint, type Source } from '../run/checkpoint.ts';

/** The prefix of the checkpoint's entry that keeps the credential. */
export const ZOOKEEPER_PREFIX = 'zookeeper/';
const NAME = 'workers';

/**
 * Returns the credential that is kept, or else the one that `choose` gives, which `commit` must
 * send ahead of any launch. `inUse` says that the run has containers already.
 */
export async function runCredentialOf(
  run: RunRef,
  source: Source,
  choose: (inUse: boolean) => string,
  commit: (entries: Entry[]) => void,
): Promise<string> {
  const { entries, hasContainers = false } = await readCheckpoint(run, source, ZOOKEEPER_PREFIX);
  const kept = entries.get(NAME);
  if (kept) return kept;
  // One that is sealed under a secret which this sidecar lacks stays, for when it is given that.
  if (entries.has(NAME)) return choose(false);
  const chosen = choose(hasContainers);
  commit([[ZOOKEEPER_PREFIX + NAME, chosen]]);
  return chosen;
}
