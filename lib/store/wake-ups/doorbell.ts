// One item that says when a wake-up or a request for logs was last written. While it is old, a poll
// that holds reads it alone each second, and not every shard. It is only a hint: each poll begins
// with a look at the shards, so a press that is lost delays its work by one poll at most.
import { isRecent } from '../../protocol/contact.ts';
import { MAX_WAIT_MS } from '../../protocol/rm.ts';
import type { StoreContext } from '../context.ts';
import { DOORBELL_EVERY_MS } from '../limits.ts';
import { type Heard, LIVENESS } from '../sidecars/heard.ts';
import type { MarkerItem } from './markers.ts';

const KEY = { pk: LIVENESS, sk: 'doorbell' };

/** Whether a poll that is holding now would want to know of the marker before it ends. */
export function isUrgent({ pk, dueAt, at }: MarkerItem): boolean {
  return dueAt === undefined ? pk.startsWith('commands#') : dueAt <= at + MAX_WAIT_MS;
}

/**
 * Tells the polls of other instances to look at the shards. It never fails a call. A store with no
 * other user has no doorbell, as its notifier reaches every poll.
 */
export async function pressDoorbell({ table, clock, cache, options }: StoreContext): Promise<void> {
  const at = clock.now();
  if (options.exclusive || isRecent(cache.heard.get(KEY.sk)?.at ?? null, at, DOORBELL_EVERY_MS)) {
    return;
  }
  try {
    await table.put({ ...KEY, at });
    cache.heard.set(KEY.sk, { at });
  } catch (error) {
    options.report(error);
  }
}

/** Returns a function for one poll, which says whether the shards may have news. */
export function listenAtDoor(store: StoreContext): () => Promise<boolean> {
  const { table, clock, cache, options } = store;
  let last: number | undefined;
  const isLive = (at?: number): boolean => isRecent(at ?? null, clock.now(), 2 * DOORBELL_EVERY_MS);
  return async () => {
    if (options.exclusive || isLive(last) || isLive(cache.heard.get(KEY.sk)?.at)) return true;
    const before = last;
    last = (await table.get<Heard>(KEY))?.at ?? 0;
    // A change counts by itself, as the writer's clock may be far from ours.
    return isLive(last) || (before !== undefined && last !== before);
  };
}
