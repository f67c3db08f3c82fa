// Lays a spec's `kubernetes.pod` over the pod that the driver makes.
import { isMap } from '../../spec/schema/collections.ts';
import { MAIN_CONTAINER } from '../../spec/spec.ts';

/** Any part of a pod's manifest. */
export type Settings = Record<string, unknown>;

/**
 * Lays `theirs` over `ours`. Maps are merged, `null` takes a setting away, and lists are joined.
 */
export function overlay(ours: Settings, theirs: Settings): Settings {
  if (Object.keys(theirs).length === 0) return ours;
  const merged = new Map(Object.entries(ours));
  for (const [key, value] of Object.entries(theirs)) {
    const own = merged.get(key);
    // The pod cannot do without what we put in a list.
    if (value === null && Array.isArray(own)) continue;
    if (value === null) merged.delete(key);
    else if (isMap(own) && isMap(value)) merged.set(key, overlay(own, value));
    else if (Array.isArray(own) && Array.isArray(value)) merged.set(key, join(key, own, value));
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

function join(key: string, ours: Settings[], theirs: unknown[]): unknown[] {
  if (!['containers', 'initContainers', 'volumes'].includes(key)) return [...ours, ...theirs];
  const joined: unknown[] = [...ours];
  const unnamed = key === 'containers' ? MAIN_CONTAINER : undefined;
  for (const item of theirs) {
    const at = ours.findIndex(({ name }) => isMap(item) && name === (item.name ?? unnamed));
    if (at < 0) joined.push(item);
    // A volume has just one source, so two cannot be merged.
    else joined[at] = key === 'volumes' ? item : overlay(ours[at] ?? {}, item as Settings);
  }
  return joined;
}
