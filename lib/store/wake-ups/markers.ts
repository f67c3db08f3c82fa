// Markers let ticks, polls and lists find apps without reading the idle ones. Those for timers and
// commands are the wake-ups. A marker is written before the commit that names it, never changes,
// and is deleted only once the log has reached its version and the state no longer names it.
import { digest, type Marker, type MarkerKind, sortable, type State } from '../../state/index.ts';
import type { Key } from '../item.ts';
import { SHARDS } from '../limits.ts';
import type { Table } from '../table.ts';

/** A marker as it is stored. */
export interface MarkerItem extends Key, Marker {
  app: string;
  /** When it was written. */
  at: number;
}

const LISTINGS = 'apps';
const ALL_SHARDS = Array.from({ length: SHARDS }, (_, shard) => shard);

/** By kind of marker, the partitions that hold them. */
export const partitions = {
  timer: (): string[] => ALL_SHARDS.map((shard) => `timer#${shard}`),
  commands: (cluster = ''): string[] => ALL_SHARDS.map((shard) => `commands#${cluster}#${shard}`),
  run: (cluster = ''): string[] => [`runs#${cluster}`],
  app: (): string[] => [LISTINGS],
} satisfies Record<MarkerKind, (cluster?: string) => string[]>;

/**
 * Returns the key at which an app's markers end, in a partition that is sorted by app. `#` sorts
 * below any name.
 */
export const pastApp = (app: string): string => `${app}#~`;

/** Returns the items of the markers that a state names. */
export function markersOf(state: State, app: string, at: number): MarkerItem[] {
  return [...state.rows('markers')].map(([kind, marker]) => {
    const shards = partitions[kind as MarkerKind](marker.cluster);
    const pk = shards[parseInt(digest(app), 36) % shards.length] ?? '';
    const due = marker.dueAt === undefined ? '' : `${sortable(marker.dueAt)}#`;
    return { pk, sk: `${due}${app}#${sortable(marker.writtenIn)}`, app, at, ...marker };
  });
}

/** Says whether one of the markers has this key. */
export function isAmong(markers: Key[], { pk, sk }: Key): boolean {
  return markers.some((marker) => marker.pk === pk && marker.sk === sk);
}

/** Says whether the state still names a marker. */
export function isNamed(state: State, marker: MarkerItem): boolean {
  return isAmong(markersOf(state, marker.app, marker.at), marker);
}

/**
 * Deletes an app's markers in the list of apps that its state no longer names. Ticks and polls
 * delete the leftovers that they meet, but the list is a read and may not.
 */
export async function deleteLeftoverListings(
  table: Table,
  app: string,
  state: State,
): Promise<void> {
  for await (const marker of table.query<MarkerItem>(LISTINGS, {
    after: `${app}#`,
    pageSize: 10,
  })) {
    if (marker.app !== app || marker.writtenIn > state.version) return;
    if (!isNamed(state, marker)) await table.delete(marker);
  }
}
