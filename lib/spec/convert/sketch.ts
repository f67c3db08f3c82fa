// Turns a converter's sketch into a valid document, and traces each error back to the source file.
import { isMap, mapValues } from '../schema/collections.ts';
import { formatSpec, parseSpec, type SpecDocument } from '../schema/parse.ts';
import { isUnwritten } from '../schema/placeholder.ts';
import { type Path, SpecError } from '../spec-error.ts';
import { Field } from './field.ts';

/** Part of a document in the making. A `Field` in it stands for its value, and tells its origin. */
export type Sketch = Record<string, unknown>;

/** A value that the converter has worked out. Errors in it are blamed on `origin`. */
export class Derived {
  constructor(
    readonly value: unknown,
    readonly origin: Field,
  ) {}
}

/**
 * Returns the document, in our usual spellings and with only the keys that the sketch has. If the
 * schema refuses it, this returns undefined, and reports each error on the field that it came from,
 * or else on `root`.
 */
export function settle(sketch: Sketch, root: Field): SpecDocument | undefined {
  const origins = new Map<string, Field>();
  const plain = (value: unknown, path: Path): unknown => {
    if (value instanceof Field) {
      origins.set(JSON.stringify(path), value);
      return value.value ?? undefined;
    }
    if (value instanceof Derived) {
      origins.set(JSON.stringify(path), value.origin);
      return plain(value.value, path);
    }
    if (Array.isArray(value)) return value.map((item, index) => plain(item, [...path, index]));
    return isMap(value) ? mapValues(value, (item, key) => plain(item, [...path, key])) : value;
  };
  const originOf = (path: Path): Field =>
    path.length === 0 ? root : (origins.get(JSON.stringify(path)) ?? originOf(path.slice(0, -1)));

  const given = plain(sketch, []) as SpecDocument;
  // The schema refuses the placeholder, but is to check the rest of its role.
  const checked = mapValues(given.roles, (role) =>
    isUnwritten(role.command) ? { ...role, command: role.command.toLowerCase() } : role,
  );
  try {
    const full = formatSpec(parseSpec({ ...given, roles: checked }));
    const roles = mapValues(full.roles, (role, name) => {
      const command = given.roles[name]?.command;
      return isUnwritten(command) ? { ...role, command } : role;
    });
    return keysOf(given, { ...full, roles }) as SpecDocument;
  } catch (error) {
    if (!(error instanceof SpecError)) throw error;
    for (const { path, message } of error.issues) originOf(path).refuse(message);
    return undefined;
  }
}

/** Returns the part of `full` that `given` has keys for, without empty maps and lists. */
function keysOf(given: unknown, full: unknown): unknown {
  if (Array.isArray(full)) return full.length > 0 ? full : undefined;
  if (!isMap(given) || !isMap(full)) return full;
  const kept = Object.entries(full)
    .filter(([key]) => given[key] !== undefined)
    .map(([key, value]) => [key, keysOf(given[key], value)])
    .filter(([, value]) => value !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
