// Makes many ZooKeeper calls, a few at a time.

/**
 * Enough to hide the round trips, yet few enough that other runs and the election are not held up.
 */
const AT_ONCE = 32;

/**
 * Does `work` for each item. After a failure it starts no more, and rejects once none is running.
 */
export async function inBatches<Item>(
  items: readonly Item[],
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  for (let from = 0; from < items.length; from += AT_ONCE) {
    const results = await Promise.allSettled(items.slice(from, from + AT_ONCE).map(work));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }
}
