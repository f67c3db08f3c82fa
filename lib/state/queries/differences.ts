// How two specs differ. views/dry-run.ts says what follows from that.
import type { Plan } from '../../protocol/api.ts';
import { bytesOf, checksumOf } from '../../spec/read/file-content.ts';
import { isMap, mapValues } from '../../spec/schema/collections.ts';
import { formatSpec, type SpecDocument } from '../../spec/schema/parse.ts';
import { roleNamed } from '../../spec/schema/references.ts';
import type { KubernetesSpec, Spec } from '../../spec/spec.ts';
import type { State } from '../model/state.ts';

/** Enough of a checksum to tell two versions of a file apart. */
const SHOWN_DIGITS = 12;

/**
 * Returns the changes between two specs, key by key, with the values as a user would write them.
 */
export function differences(old: Spec, spec: Spec): Plan['changes'] {
  return [...compare([], comparable(old), comparable(spec))];
}

/** `after` is compared as a map, which says what is awaited and has no order. */
function comparable(spec: Spec): SpecDocument {
  const document = formatSpec(spec);
  for (const [name, role] of Object.entries(document.roles)) role.after = spec.roles[name]?.after;
  return document;
}

function* compare(path: string[], from: unknown, to: unknown): Generator<Plan['changes'][number]> {
  // The first file of a role gets a line of its own, as later ones do.
  const none = withinFiles(path)?.length === 0 ? {} : undefined;
  const [before, after] = [asMap(from ?? none), asMap(to ?? none)];
  if (before && after) {
    for (const key of new Set([...before.keys(), ...after.keys()])) {
      yield* compare([...path, key], before.get(key), after.get(key));
    }
  } else if (!isSame(from, to)) {
    // Both versions of a text are given whole, for the reader to compare.
    const edited = withinFiles(path)?.[1] === 'text' && from !== undefined && to !== undefined;
    const shown = edited ? { from, to } : { from: brief(path, from), to: brief(path, to) };
    yield { key: path.join('.'), ...shown };
  }
}

/** Whether two JSON values are equal but for the order of their keys. */
export function isSame(a: unknown, b: unknown): boolean {
  return canonical(a) === canonical(b);
}

/** A value as JSON, with the keys of each map in order. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, each: unknown) => {
    const entries = asMap(each);
    return entries ? Object.fromEntries([...entries].sort(([x], [y]) => (x < y ? -1 : 1))) : each;
  });
}

/** The value, with the size and checksum of each file in place of its content. */
function brief(path: string[], value: unknown): unknown {
  if (isMap(value)) return mapValues(value, (each, key) => brief([...path, key], each));
  const key = withinFiles(path)?.[1];
  const bytes = key && bytesOf({ [key]: value });
  return bytes
    ? `${bytes.length} bytes, sha256 ${checksumOf(bytes).slice(0, SHOWN_DIGITS)}`
    : value;
}

/** What follows `files` in a path that leads there: a file's name, and then one of its keys. */
function withinFiles(path: string[]): string[] | undefined {
  const [first, ...rest] = path[0] === 'roles' ? path.slice(2) : path;
  return first === 'files' ? rest : undefined;
}

function asMap(value: unknown): Map<string, unknown> | undefined {
  return isMap(value) ? new Map(Object.entries(value)) : undefined;
}

/**
 * Returns the spec, with whatever differs from a kept revision only in the order of its keys taken
 * from that. The order shows in the digest of a pod's settings, and in the ranks of a gang that does
 * not list its roles, so a new one would restart containers.
 */
export function withKnownOrder(state: State, spec: Spec): Spec {
  const kept = [...state.rows('specs')].sort(([a], [b]) => +b - +a).map(([, each]) => each);
  const known = <T extends { kubernetes?: KubernetesSpec }>(
    owner: T,
    settingsIn: (old: Spec) => KubernetesSpec | undefined,
  ): T => {
    const kubernetes =
      owner.kubernetes && kept.map(settingsIn).find((old) => isSame(old, owner.kubernetes));
    return kubernetes ? { ...owner, kubernetes } : owner;
  };
  const roles = mapValues(spec.roles, (role, name) =>
    known(role, (old) => roleNamed(old, name)?.kubernetes ?? old.kubernetes),
  );
  const ordered = { ...known(spec, (old) => old.kubernetes), roles };
  if (!spec.gang) return ordered;

  const { implied, ...gang } = spec.gang;
  const ranks = kept[0]?.gang?.roles ?? [];
  const same = implied && isSame([...ranks].sort(), [...gang.roles].sort());
  return { ...ordered, gang: same ? { ...gang, roles: ranks } : gang };
}
