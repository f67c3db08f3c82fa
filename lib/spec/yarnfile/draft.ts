import { isMap } from '../collections.ts';
import type { Path } from '../spec-error.ts';
import { Field } from './field.ts';

/** Part of a document in the making. A `Field` in it stands for its value, and tells its origin. */
export type Draft = Record<string, unknown>;

/** A value of our own making that errors should blame on `origin`. */
export class Derived {
  constructor(
    readonly value: unknown,
    readonly origin: Field,
  ) {}
}

/** The plain document, and the way back from a path in it to the Yarnfile's own key. */
export function settle(draft: Draft): { document: unknown; originOf(path: Path): Path } {
  const origins = new Map<string, Path>();
  const plain = (value: unknown, path: Path): unknown => {
    if (value instanceof Field) {
      origins.set(JSON.stringify(path), value.path);
      return value.value ?? undefined;
    }
    if (value instanceof Derived) {
      origins.set(JSON.stringify(path), value.origin.path);
      return plain(value.value, path);
    }
    if (Array.isArray(value)) return value.map((item, index) => plain(item, [...path, index]));
    if (!isMap(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, plain(item, [...path, key])]),
    );
  };
  const originOf = (path: Path): Path =>
    path.length === 0 ? [] : (origins.get(JSON.stringify(path)) ?? originOf(path.slice(0, -1)));
  return { document: plain(draft, []), originOf };
}
