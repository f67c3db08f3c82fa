// Tells whether a container runs what its role should. A template is a digest of the role's spec,
// and a launch hash is a template with the version of the role's last restart.
import { mergedEnv } from '../../spec/checks/self-references.ts';
import { ownStopSignal, type RoleSpec, type Spec } from '../../spec/spec.ts';
import { digest } from '../model/names.ts';

/** Each review of an update needs the old revision's, and a spec never changes. */
const known = new WeakMap<RoleSpec, string>();

/**
 * A digest of all that a role's containers run. Running containers are stored with it, so a change in
 * how it is worked out would restart them.
 */
export function templateOf(spec: Spec, name: string, role: RoleSpec): string {
  const cached = known.get(role);
  if (cached) return cached;
  const { command, resources, ports, ready, placement, image = spec.image, data = false } = role;
  const maps = [mergedEnv(spec, role), { ...spec.files, ...role.files }, role.secrets ?? {}];
  const given = maps.map((map) => Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1)));
  const gang = spec.gang?.roles.includes(name) && [spec.gang.roles, spec.gang.preset];
  const where = [placement.label, image, role.kubernetes ?? spec.kubernetes];
  const parts = [command, given, resources, ports, ready, ...where, data, gang || 0];
  // A container is told its signal at its launch. The default adds no part, so stored digests hold.
  const signal = ownStopSignal(role);
  const template = digest(signal ? [...parts, signal] : parts);
  known.set(role, template);
  return template;
}

/** What a container is launched with now. A restart changes it, though the template stays. */
export function launchHashOf({
  template,
  restartedIn,
}: {
  template: string;
  restartedIn?: number;
}): string {
  return restartedIn ? `${template}.${restartedIn}` : template;
}

/** The template of a launch hash. */
export function templateIn(launchHash: string): string {
  return launchHash.split('.')[0] ?? '';
}
