// Tells whether the log still holds a state that was read from it. A store can go back: to a replica
// that lagged, to a restored snapshot, or to nothing when its table is deleted. Its versions are then
// used again, so a state is known by its commit's id, and each commit names its parent's.
import { Problem } from '../../protocol/problem.ts';
import { sortable } from '../../state/index.ts';
import type { Key } from '../item.ts';
import type { Table } from '../table.ts';
import type { Commit, Confirmed } from './confirmed.ts';
import { type Head, readHead } from './head.ts';

/** A sidecar is seldom further behind than this, and otherwise its call costs a read. */
const KEPT_IDS = 32;

/**
 * The error for a store that has lost commits. What was cached may be of those, and must be
 * dropped.
 */
export class WentBack extends Problem {
  constructor(evidence: string) {
    super(
      'unavailable',
      `The store has gone back to an earlier state: ${evidence}. What was done since is lost. ` +
        'Caches are dropped, and sidecars send inventories.',
    );
  }
}

/** Returns the error for a version that the log no longer has. */
export const lostVersion = (app: string, version: number): WentBack =>
  new WentBack(`it no longer has version ${version} of ${app}`);

/** Returns the key of the slot that holds one version of an app. */
export const commitKey = (app: string, version: number): Key => ({
  pk: `log#${app}`,
  sk: sortable(version),
});

/** Returns the ids of a state's latest commits, once newer ones have been applied. */
export function withIds(ids: Confirmed['ids'], newer: string[]): Confirmed['ids'] {
  return [...ids, ...newer].slice(-KEPT_IDS);
}

/**
 * Says whether a head is behind an earlier read. A head only moves on, so the store has then gone
 * back.
 */
export function hasRegressed(earlier: Head, head: Head): boolean {
  return head.version < earlier.version || head.floor < earlier.floor;
}

/**
 * Whether the log still has the state. `own` is what its slot held, and `head` must have been read
 * after that. At or below the floor a slot proves nothing, and the state is given the benefit of the doubt.
 */
export function isInLog(known: Confirmed, own: Commit | undefined, head: Head): boolean {
  const id = known.ids.at(-1);
  if (hasRegressed(known.head, head)) return false;
  if (id && head.commit && head.version === known.state.version) return head.commit === id;
  return id === undefined || head.floor >= known.state.version || own?.id === id;
}

/** Throws if the log no longer has the state. It costs two reads. */
export async function requireInLog(table: Table, app: string, known: Confirmed): Promise<Head> {
  const { version } = known.state;
  const own = await table.get<Commit>(commitKey(app, version));
  const head = await readHead(table, app);
  if (!isInLog(known, own, head)) throw lostVersion(app, version);
  return head;
}

/** Whether a commit was decided on another state than the one whose commit has this id. */
export function isOrphan({ parent }: Commit, id: string | undefined): boolean {
  return parent !== undefined && id !== undefined && parent !== id;
}

/** Names a state for an RM, which gives the name back with its next call. */
export function nameOfCommit({ state, ids }: Confirmed): string {
  return `${state.version}.${ids.at(-1) ?? ''}`;
}

/** Whether the latest state has come of the named one. A name that makes no sense is no evidence. */
export async function descendsFrom(
  table: Table,
  app: string,
  { state, ids }: Confirmed,
  name: string,
): Promise<boolean> {
  const [, digits, id] = /^(\d{1,15})\.(.*)$/.exec(name) ?? [];
  const version = Number(digits ?? 0);
  if (version > state.version) return false;
  if (!id) return true;
  const kept = ids.at(version - state.version - 1);
  if (kept) return kept === id;
  if ((await table.get<Commit>(commitKey(app, version)))?.id === id) return true;
  return (await readHead(table, app)).floor >= version;
}
