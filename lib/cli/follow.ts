// Helpers for the commands that follow a run.
import type { Ending, Status } from '../client/index.ts';

/** Yields the items, and ends without an error when the signal aborts, as when stdout closes. */
export async function* untilAborted<Item>(
  items: AsyncIterable<Item>,
  signal: AbortSignal | undefined,
): AsyncGenerator<Item> {
  try {
    yield* items;
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

/**
 * Makes up a last status for a run whose end was seen only after another run had begun. The API has
 * a status only for the current one.
 */
export function endedStatus(last: Status, ending: Ending | undefined): Status {
  const nothing = { roles: {}, ranks: { registered: 0, live: 0 }, groups: {} };
  return { ...last, ...nothing, degraded: false, ...ending };
}
