// When each cluster's sidecar, and the platform's timer, were last heard, and whether that sidecar
// could then reach its RM.
import { type Contact, isRecent } from '../protocol/contact.ts';
import { NO_ITEM, where } from './conditions.ts';
import { RM_NOTE_EVERY_MS, TICK_NOTE_EVERY_MS } from './limits.ts';
import type { Store } from './store.ts';
import type { Key } from './table.ts';

export const LIVENESS = 'liveness';
const RM_PREFIX = 'rm#';
const MAX_FAULT_CHARS = 300;

export interface Heard {
  at: number;
  /** It is empty while the sidecar reaches its RM. */
  fault?: string;
}

const rmKey = (cluster: string): Key => ({ pk: LIVENESS, sk: RM_PREFIX + cluster });

/** `fault` is empty if the caller reaches its RM. A call that cannot tell leaves it out. */
export function noteRm(store: Store, cluster: string, fault?: string): Promise<void> {
  return note(store, rmKey(cluster), RM_NOTE_EVERY_MS, fault?.slice(0, MAX_FAULT_CHARS));
}

export function noteTick(store: Store): Promise<void> {
  return note(store, { pk: LIVENESS, sk: 'ticks' }, TICK_NOTE_EVERY_MS);
}

export async function readContact(store: Store, cluster: string): Promise<Contact> {
  return contactOf(await store.table.get<Heard>(rmKey(cluster)));
}

/** For one list of apps. It reads each cluster's contact once. */
export function contactReader(store: Store): (cluster: string) => Promise<Contact> {
  const read = new Map<string, Contact>();
  return async (cluster) => {
    if (!read.has(cluster)) read.set(cluster, await readContact(store, cluster));
    return read.get(cluster)!;
  };
}

/** By cluster, and when ticks last ran. */
export async function readLiveness(
  store: Store,
): Promise<{ contacts: Map<string, Contact>; tickedAt: number | null }> {
  const contacts = new Map<string, Contact>();
  let tickedAt = null;
  for await (const item of store.table.query<Key & Heard>(LIVENESS)) {
    if (item.sk === 'ticks') tickedAt = item.at;
    if (item.sk.startsWith(RM_PREFIX))
      contacts.set(item.sk.slice(RM_PREFIX.length), contactOf(item));
  }
  return { contacts, tickedAt };
}

function contactOf(heard: Heard | undefined): Contact {
  return { rmHeardAt: heard?.at ?? null, rmFault: heard?.fault || undefined };
}

/**
 * Writes once in `everyMs`, however many function instances there are, and at once if the fault has
 * changed. A time from a clock that was ahead is replaced too. It never fails a call.
 */
async function note(store: Store, key: Key, everyMs: number, fault?: string): Promise<void> {
  const { table, clock, cache, options } = store;
  const at = clock.now();
  const stands = (last?: Heard): boolean =>
    !!last && isRecent(last.at, at, everyMs) && (fault ?? last.fault ?? '') === (last.fault ?? '');
  const known = cache.heard.get(key.sk);
  if (stands(known)) return;
  cache.heard.set(key.sk, { at, fault: fault ?? known?.fault });
  try {
    // A read is a fifth of the price of a write whose condition fails.
    const last = await table.get<Heard>(key);
    // The next write is due by the stored time, so that no instance adds a wait of its own to it.
    if (last && stands(last)) return void cache.heard.set(key.sk, last);
    const unchanged = last ? where('at', '=', last.at) : NO_ITEM;
    const news = fault !== undefined && fault !== (last?.fault ?? '');
    const stored = await table.update<Heard>(
      key,
      { set: { at, ...(fault !== undefined && { fault }) } },
      news ? undefined : unchanged,
    );
    if (stored) cache.heard.set(key.sk, stored);
  } catch (error) {
    options.report(error);
  }
}
