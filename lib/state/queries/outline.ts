// The digest of what a request says of the launch to come, by which an outdated request is told.
import { outlineOf } from '../../spec/outline.ts';
import type { RoleSpec, Spec } from '../../spec/spec.ts';
import { digest } from '../model/names.ts';

/** Every review needs the digest, and a spec never changes. */
const known = new WeakMap<RoleSpec, string>();

/** Returns a digest of the fields by which a role's requests outline its launch. */
export function outlineDigest(spec: Spec, role: RoleSpec): string {
  if (!known.has(role)) known.set(role, digest([outlineOf(spec, role)]));
  return known.get(role)!;
}
