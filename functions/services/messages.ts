// The long poll that waits for a message to workers to be answered or to time out.
import { knownMessage, requireApp, type State, tick } from '../../lib/state/index.ts';
import type { Store } from '../../lib/store/store.ts';

/** Returns the app's state once the message has settled, or once the wait is over. */
export async function awaitSettled(
  store: Store,
  app: string,
  id: string,
  { waitMs, signal }: { waitMs: number; signal?: AbortSignal },
): Promise<State> {
  const waiting = { waitMs, signal, recheckMs: store.recheckMs };
  const { state } = await store.notifier.watch([`app ${app}`], waiting, async () => {
    let state = await store.read(app);
    requireApp(state, app);
    const { settledIn, deadline } = knownMessage(state, id);
    // Deadlines pass mostly when no sidecar polls, and then the next tick may be a minute away.
    const overdue = waitMs > 0 && settledIn === undefined && deadline <= store.clock.now();
    if (overdue) ({ state } = await store.update(app, tick));
    requireApp(state, app);
    return { found: overdue || settledIn !== undefined, againAt: deadline, state };
  });
  return state;
}
