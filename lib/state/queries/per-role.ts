// A cache for what is derived from one role of a spec.
import type { Spec } from '../../spec/spec.ts';

/** Keeps what `find` works out for a role, since a spec never changes. Callers share the result. */
export function oncePerRole<T extends object | string>(
  find: (spec: Spec, role: string) => T,
): (spec: Spec, role: string) => T {
  const known = new WeakMap<Spec, Map<string, T>>();
  return (spec, role) => {
    let found = known.get(spec)?.get(role);
    if (found) return found;
    found = find(spec, role);
    known.set(spec, (known.get(spec) ?? new Map<string, T>()).set(role, found));
    return found;
  };
}
