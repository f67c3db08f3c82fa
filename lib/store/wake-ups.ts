// Reading markers: which apps have a timer due, which need their RM, and which exist.
import type { TickReply } from '../protocol/api.ts';
import type { PollCall, RunRef } from '../protocol/rm.ts';
import { needsRm } from '../state/commands.ts';
import type { State } from '../state/state.ts';
import { tick } from '../state/step.ts';
import { MARKER_GRACE_MS, TICK_DEADLINE_MS } from './limits.ts';
import { noteTick } from './liveness.ts';
import { isNamed, partitions, pastApp, type MarkerItem } from './markers.ts';
import type { Store } from './store.ts';

/** Under 4 KB, which is one read unit, however many timers lie in the future. */
const TIMER_PAGE = 10;

const POLL_PAGE = 200;
const LOADS_AT_ONCE = 6;

/** Reviews every app that has a timer due. It reads no other app. */
export async function runTicks(store: Store): Promise<TickReply> {
  const { clock, table } = store;
  const deadline = clock.now() + TICK_DEADLINE_MS;
  let apps = 0;
  let nextDue = Infinity;
  const later = (time = Infinity): void => void (nextDue = Math.min(nextDue, time));

  const tickShard = async (pk: string): Promise<void> => {
    // Always from the oldest: a marker may be written with a time that has passed already.
    for await (const marker of table.query<MarkerItem>(pk, { pageSize: TIMER_PAGE })) {
      const now = clock.now();
      if ((marker.dueAt ?? 0) > now || now > deadline) return later(marker.dueAt);
      try {
        const state = await store.read(marker.app);
        if (!isNamed(state, marker)) {
          later(await clearAway(store, marker, state));
          continue;
        }
        const after = await store.update(marker.app, tick);
        later(after.state.get('markers', 'timer')?.dueAt);
        apps += 1;
      } catch (error) {
        // One app's trouble holds up no other. Its marker stays, so it is tried again.
        store.options.report(error);
        later(clock.now() + MARKER_GRACE_MS);
      }
    }
  };
  await Promise.all(partitions.timer().map(tickShard));
  await noteTick(store);
  return { apps, nextDue: nextDue === Infinity ? undefined : nextDue };
}

/** Deletes a marker that the state does not name, or says when to come back to it. */
async function clearAway(
  store: Store,
  marker: MarkerItem,
  state: State,
): Promise<number | undefined> {
  if (state.version < marker.writtenIn) {
    // Its commit may yet land, and would then have no marker. Taking its version rules that out.
    const graceOver = marker.at + MARKER_GRACE_MS;
    if (store.clock.now() < graceOver) return graceOver;
    state = await store.fill(marker.app);
    if (isNamed(state, marker)) return marker.dueAt;
  }
  await store.table.delete(marker);
  return undefined;
}

/** One page of the cluster's runs that have commands waiting or, with `all`, are unfinished. */
export async function runsFor(
  store: Store,
  { cluster, all, after, seen = {} }: PollCall,
  commands: MarkerItem[],
): Promise<{ apps: RunRef[]; next?: string }> {
  const markers = all
    ? await readAll(store, partitions.run(cluster), after)
    : commands.filter(({ app }) => app > (after ?? '')).sort((a, b) => (a.sk < b.sk ? -1 : 1));
  const apps: RunRef[] = [];
  for await (const [marker, state] of withStates(store, markers)) {
    const { app } = marker;
    if (!isNamed(state, marker)) await clearAway(store, marker, state).catch(store.options.report);
    else if (all || needsRm(state, seen[app])) apps.push({ app, run: state.app.run });
    if (apps.length === POLL_PAGE) return { apps, next: app };
  }
  return { apps };
}

/** Every app that exists, by name. It passes over leftover markers, since a read writes nothing. */
export async function* appsAfter(store: Store, after?: string): AsyncGenerator<State> {
  for await (const [marker, state] of withStates(
    store,
    await readAll(store, partitions.app(), after),
  )) {
    if (isNamed(state, marker)) yield state;
  }
}

export async function readAll<T extends MarkerItem>(
  store: Store,
  shards: string[],
  after?: string,
): Promise<T[]> {
  const items: T[] = [];
  const readShard = async (pk: string): Promise<void> => {
    for await (const item of store.table.query<T>(pk, { after: after && pastApp(after) }))
      items.push(item);
  };
  await Promise.all(shards.map(readShard));
  return items;
}

async function* withStates(
  store: Store,
  markers: MarkerItem[],
): AsyncGenerator<[MarkerItem, State]> {
  for (let i = 0; i < markers.length; i += LOADS_AT_ONCE) {
    const some = markers.slice(i, i + LOADS_AT_ONCE);
    yield* await Promise.all(
      some.map(async (marker): Promise<[MarkerItem, State]> => [
        marker,
        await store.read(marker.app),
      ]),
    );
  }
}
