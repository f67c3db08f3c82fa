import { absentOr, allOf, where } from '../conditions.ts';
import type { Key } from '../item.ts';
import type { Table } from '../table.ts';

/** An app's latest snapshot, and how far its log has been trimmed. It is never deleted. */
export interface Head {
  /** Commits at or below it may be gone, or may be strays written after the real ones went. */
  floor: number;
  /** Of the snapshot. */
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

export async function readHead(table: Table, app: string): Promise<Head> {
  return { ...NONE, ...(await table.get<Head>(keyOf(app))) };
}

/** Only ever to a higher version, so a slow writer cannot point it at chunks that have gone. */
export async function moveHead(table: Table, app: string, to: Omit<Head, 'floor'>): Promise<void> {
  await table.update(keyOf(app), { set: to }, absentOr('version', '<', to.version));
}

/** Never above the snapshot, and never down. */
export async function raiseFloor(table: Table, app: string, floor: number): Promise<void> {
  const when = allOf(where('version', '>=', floor), absentOr('floor', '<', floor));
  await table.update(keyOf(app), { set: { floor } }, when);
}
