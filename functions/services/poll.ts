// The sidecar's long poll, by which it learns which apps have commands and what it is asked.
import { isRecent } from '../../lib/protocol/contact.ts';
import type { PollCall, PollReply } from '../../lib/protocol/rm.ts';
import { NOTE_TAKEN_AFTER_MS, TICK_RETRY_MS } from '../../lib/store/limits.ts';
import { lacksBeat } from '../../lib/store/sidecars/beats.ts';
import { confirmEpoch } from '../../lib/store/sidecars/epochs.ts';
import { noteRm } from '../../lib/store/sidecars/liveness.ts';
import { kindRequested, takeRequests } from '../../lib/store/sidecars/relay.ts';
import type { Store } from '../../lib/store/store.ts';
import { listenAtDoor } from '../../lib/store/wake-ups/doorbell.ts';
import { type MarkerItem, partitions } from '../../lib/store/wake-ups/markers.ts';
import { readAll, runsFor, runTicks } from '../../lib/store/wake-ups/wake-ups.ts';

/**
 * Waits until the cluster's RM has something to do, or `waitMs` is over, and returns that work.
 * Meanwhile it runs the ticks that fall due.
 */
export async function poll(
  store: Store,
  call: PollCall & { signedAt?: number },
  signal?: AbortSignal,
): Promise<PollReply> {
  const { cluster, all, epoch, beat, signedAt, waitMs = 0 } = call;
  const item = await confirmEpoch(store, call);
  if (epoch && beat !== undefined && lacksBeat(item, epoch, beat))
    return { apps: [], wentBack: true };
  // This write runs alongside the first read, so that a store that hangs costs one timeout fewer.
  const noted = noteRm(store, cluster, { epoch, signedAt, fault: call.rmFault ?? '' });
  const waiting = { waitMs: all ? 0 : waitMs, recheckMs: store.recheckMs, signal };
  const mayHaveNews = listenAtDoor(store);
  const topics = [`cluster ${cluster}`, 'timer'];
  let [nextDue, tickedAt] = [-Infinity, -Infinity];
  // An app that has its marker already gets further commands with no press of the doorbell.
  let watching = true;
  const { reply } = await store.notifier.watch(topics, waiting, async (dueAt) => {
    const alert = watching || (await mayHaveNews());
    // Timers are read only when one may be due, so that they do not delay a new command.
    const now = store.clock.now();
    nextDue = Math.min(nextDue, dueAt);
    const ticks = nextDue <= now || (alert && !isRecent(tickedAt, now, store.recheckMs));
    if (ticks) [nextDue, tickedAt] = [(await tickQuietly(store)) ?? Infinity, now];
    const items = alert || ticks ? await readAll(store, partitions.commands(cluster)) : [];
    watching = items.length > 0;
    const commands = items.filter((item) => !kindRequested(item)) as MarkerItem[];
    const runs = await runsFor(store, call, commands);
    // An idle look reads no epoch. But a request that a replaced RM took would be lost.
    const replaced = (store.cache.epochs.get(cluster) ?? 0) > (epoch ?? Infinity);
    if (replaced || items.some(kindRequested)) await confirmEpoch(store, call);
    // A request is deleted as it is handed out, so none is taken for a caller that has gone.
    const requests = signal?.aborted ? {} : await takeRequests(store, items);
    const againAt = Math.min(
      nextDue,
      alert ? tickedAt + store.recheckMs : Infinity,
      commands.length > 0 ? now + NOTE_TAKEN_AFTER_MS : Infinity,
    );
    const found = runs.apps.length + Object.keys(requests).length > 0;
    return { found, againAt, reply: { ...runs, ...requests } };
  });
  await noted;
  return reply;
}

/**
 * Runs the due ticks, and returns when to tick next. An error is reported and not thrown, so that
 * trouble with timers keeps no command from its RM.
 */
async function tickQuietly(store: Store): Promise<number | undefined> {
  try {
    return (await runTicks(store)).nextDue;
  } catch (error) {
    store.options.report(error);
    return store.clock.now() + TICK_RETRY_MS;
  }
}
