// The access lists, which are the stored lists of named tokens and of clusters' webhook secrets. Each
// list is one item, so that a function instance can cache all of it, and a stranger's guesses cost
// neither a read each nor any memory.
import { jitter, pause } from '../../lib/base/clock.ts';
import type { TokenView } from '../../lib/protocol/access.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { absentOr } from '../../lib/store/conditions.ts';
import type { Key } from '../../lib/store/item.ts';
import {
  ITEM_DATA_BYTES,
  ACCESS_LIST_REREAD_MS,
  ACCESS_LIST_TRUST_MS,
  STEP_DEADLINE_MS,
} from '../../lib/store/limits.ts';
import { pack, unpack } from '../../lib/store/log/codec.ts';
import type { Store } from '../../lib/store/store.ts';
import { Outage } from '../../lib/store/table.ts';

/** How often a request looks whether another's read has come back. */
const SHARE_MS = 10;

/** The type of each list's entries, by the list's name in the store. */
export interface AccessLists {
  /** A named token, stored as its hash. Tokens made by 0.1.0 have no `salt`. */
  tokens: TokenView & { sha256: string; salt?: string };
  /** A cluster's secret. `key` is a digest of the Idempotency-Key that it was made with. */
  secrets: {
    id: string;
    cluster: string;
    salt: string;
    root: string;
    createdAt: number;
    key?: string;
  };
}

type Name = keyof AccessLists;

interface Item {
  version: number;
  /** Tells our own write from another's when a reply has been lost. */
  id: string;
  data: Uint8Array;
}

const keyOf = (name: Name): Key => ({ pk: 'access', sk: name });

/** Reads an access list's latest entries from the store, and refreshes the cached copy. */
export async function readAccessList<N extends Name>(
  store: Store,
  name: N,
): Promise<AccessLists[N][]> {
  return (await load(store, name)).entries;
}

/**
 * Searches this function instance's cached copy of an access list. A match may be `ACCESS_LIST_TRUST_MS` out
 * of date, and a miss `ACCESS_LIST_REREAD_MS`. However many ask, it begins at most one read in that
 * time.
 */
export async function searchAccessList<N extends Name, T>(
  store: Store,
  name: N,
  search: (entries: AccessLists[N][]) => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  const { cache, clock } = store;
  const askedAt = clock.now();
  // A copy that was read before the clock was put back would keep a revoked token valid until the
  // clock caught up.
  if ((cache.accessLists.get(name)?.readAt ?? 0) > askedAt) cache.accessLists.delete(name);
  for (let searched; ;) {
    const held = cache.accessLists.get(name);
    if (held && held !== searched && askedAt < held.readAt + ACCESS_LIST_TRUST_MS) {
      const found = await search(held.entries as AccessLists[N][]);
      if (found !== undefined || askedAt < held.readAt + ACCESS_LIST_REREAD_MS) return found;
      searched = held;
    }
    if (cache.chores.claim(`access list ${name}`, clock.now(), ACCESS_LIST_REREAD_MS))
      await load(store, name);
    else if (clock.now() < askedAt + STEP_DEADLINE_MS) await pause(clock, SHARE_MS);
    else throw new Outage('it did not answer in time');
  }
}

/**
 * Rewrites an access list with `change`, and tries again if another writer came first. `change` may run
 * again on its own result, if a lost write was followed by another's.
 */
export async function changeAccessList<N extends Name>(
  store: Store,
  name: N,
  change: (entries: AccessLists[N][]) => AccessLists[N][],
): Promise<void> {
  const { table, clock } = store;
  const [id, deadline] = [clock.id(), clock.now() + STEP_DEADLINE_MS];
  for (let tries = 0; ; tries++) {
    const { item, entries } = await load(store, name);
    if (item?.id === id) return;
    if (clock.now() > deadline) throw new Outage('it is too slow, or other writers kept winning');
    const data = pack(JSON.stringify(change(entries)));
    if (data.length > ITEM_DATA_BYTES)
      throw new Problem('too-large', `The ${name} take too much room.`);
    const [version, sentAt] = [item?.version ?? 0, clock.now()];
    const set = { version: version + 1, id, data };
    const written = await table.update<Item>(
      keyOf(name),
      { set },
      absentOr('version', '=', version),
    );
    if (written) return void hold(store, name, written, sentAt);
    await jitter(clock, tries);
  }
}

/** Returns once no function instance can miss what has just been added. */
export async function awaitSpread({ clock, options }: Store): Promise<void> {
  if (!options.exclusive) await pause(clock, ACCESS_LIST_REREAD_MS);
}

async function load<N extends Name>(
  store: Store,
  name: N,
): Promise<{ item?: Item; entries: AccessLists[N][] }> {
  const readAt = store.clock.now();
  const item = await store.table.get<Item>(keyOf(name));
  return { item, entries: hold(store, name, item, readAt) as AccessLists[N][] };
}

function hold({ cache }: Store, name: Name, item: Item | undefined, readAt: number): unknown[] {
  const [version, entries] = item ? [item.version, unpack<unknown[]>(item.data)] : [0, []];
  const held = cache.accessLists.get(name);
  // Reads finish in any order, and an older one must not bring back what has been revoked.
  const older = held && (version - held.version || readAt - held.readAt) < 0;
  if (!older || readAt >= held.readAt + ACCESS_LIST_TRUST_MS)
    cache.accessLists.set(name, { version, entries, readAt });
  return entries;
}
