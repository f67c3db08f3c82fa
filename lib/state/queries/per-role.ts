// A cache for what is derived from one role of a spec.
import type { Spec } from '../../spec/spec.ts';

/** Keeps what `find` works out for a role, since a spec never changes. Callers share the result. */
export function oncePerRole<T extends object>(
  find: (spec: Spec, role: string) => T,
): (spec: Spec, role: string) => T {
  const known = new WeakMap<Spec, Map<string, T>>();
  return (spec, role) => {
    const byRole = known.get(spec) ?? new Map<string, T>();
    const found = byRole.get(role) ?? find(spec, role);
    known.set(spec, byRole.set(role, found));
    return found;
  };
}
