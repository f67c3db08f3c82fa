// An app's head: the one item that says where a load of its log begins.
import { absentOr, allOf, where } from '../conditions.ts';
import type { Key } from '../item.ts';
import type { Table } from '../table.ts';

/** An app's latest snapshot, and how far its log has been trimmed. It is never deleted. */
export interface Head {
  /** Commits at or below it may be gone, or may be strays written after the real ones went. */
  floor: number;
  /** The version of the snapshot. */
  version: number;
  /** The id of the commit of that version, which outlasts its trimming here. It may be unknown. */
  commit?: string;
  snapshot: string;
  chunks: number;
  /** The write units of the snapshot, and of all commits up to it. */
  units: number;
  spent: number;
}

const NONE: Head = { floor: 0, version: 0, snapshot: '', chunks: 0, units: 0, spent: 0 };

const keyOf = (app: string): Key => ({ pk: `head#${app}`, sk: 'head' });

/** Returns an app's head. An app with no snapshot has one at version 0. */
export async function readHead(table: Table, app: string): Promise<Head> {
  return { ...NONE, ...(await table.get<Head>(keyOf(app))) };
}

/**
 * Points the head at a snapshot, but only at a higher version, so a slow writer cannot point it at
 * chunks that have gone.
 */
export async function moveHead(table: Table, app: string, to: Omit<Head, 'floor'>): Promise<void> {
  await table.update(keyOf(app), { set: to }, absentOr('version', '<', to.version));
}

/**
 * Raises the floor, but never above the snapshot. It must come before the commits are deleted, or a
 * reader would take the gap for the end of the log.
 */
export async function raiseFloor(table: Table, app: string, floor: number): Promise<void> {
  const when = allOf(where('version', '>=', floor), absentOr('floor', '<', floor));
  await table.update(keyOf(app), { set: { floor } }, when);
}
