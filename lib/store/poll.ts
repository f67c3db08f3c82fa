import type { PollCall, PollReply } from '../protocol/rm.ts';
import { isLogRequest, takeLogRequests } from './log-relay.ts';
import { noteRm } from './liveness.ts';
import { partitions, type MarkerItem } from './markers.ts';
import type { Store } from './store.ts';
import { readAll, runsFor, runTicks } from './wake-ups.ts';

/** Holds until the cluster's RM has something to do. Meanwhile it runs the ticks that fall due. */
export async function poll(store: Store, call: PollCall, signal?: AbortSignal): Promise<PollReply> {
  const { cluster, all, waitMs = 0 } = call;
  await noteRm(store, cluster);
  const waiting = { waitMs: all ? 0 : waitMs, recheckMs: store.recheckMs, signal };
  const { reply } = await store.bells.watch([`cluster ${cluster}`, 'timer'], waiting, async () => {
    const { nextDue } = await runTicks(store);
    const items = await readAll<MarkerItem>(store, partitions.commands(cluster));
    const runs = await runsFor(
      store,
      call,
      items.filter((item) => !isLogRequest(item)),
    );
    // Each is handed out once, so none is taken for a caller that has gone.
    const logs = signal?.aborted ? [] : await takeLogRequests(store, items);
    const reply = { ...runs, logs: logs.length > 0 ? logs : undefined };
    return { found: runs.apps.length + logs.length > 0, againAt: nextDue, reply };
  });
  return reply;
}
