// Keeps two different drivers off one cluster. Only a sidecar with the same driver can take over a
// cluster's containers. A local driver on another data folder, say, knows none of them, and would
// start each a second time.
import { isProblem, Problem } from '../../lib/protocol/problem.ts';
import type { EpochCall } from '../../lib/protocol/rm.ts';
import { type EpochItem, epochKey } from '../../lib/store/sidecars/epochs.ts';
import { callSidecar } from '../../lib/store/sidecars/relay.ts';
import type { Store } from '../../lib/store/store.ts';

/** Refuses an epoch while a sidecar with another driver has the cluster and still answers. */
export async function refuseRivalDriver(
  store: Store,
  { cluster, driver }: EpochCall,
): Promise<void> {
  const active = driver && (await store.table.get<EpochItem>(epochKey(cluster)))?.driver;
  if (!active || active === driver) return;
  // The active sidecar is asked twice, as after an outage it may back off for longer than one
  // request waits.
  if (!(await answers(store, cluster)) && !(await answers(store, cluster))) return;
  throw new Problem(
    'wrong-state',
    `The cluster ${cluster} has a sidecar already, whose driver is ${active}. This one's is ` +
      `${driver}, so it would start every container a second time. Give it the same flags, or ` +
      'another --cluster. To move the cluster, stop its apps and then that sidecar.',
  );
}

/**
 * Whether a sidecar is polling for the cluster now. It asks for no output, which any sidecar
 * answers, as the stored time of last contact is too coarse to tell.
 */
async function answers(store: Store, cluster: string): Promise<boolean> {
  const nothing = { app: '', run: '', reads: [], tailBytes: 0, waitMs: 0 };
  try {
    await callSidecar(store, cluster, 'logs', nothing);
    return true;
  } catch (error) {
    if (isProblem(error, 'no-answer')) return false;
    throw error;
  }
}
