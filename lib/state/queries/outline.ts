// What a request says of the launch to come, for an RM that fixes it when the container is made.
import type { CommandOf } from '../../protocol/rm.ts';
import { ownStopSignal, type Probe, type RoleSpec, type Spec } from '../../spec/spec.ts';
import { digest } from '../model/names.ts';

type Foresight = Pick<CommandOf<'request'>, 'image' | 'outline' | 'kubernetes'>;

/** Every review needs the digest, and a spec never changes. */
const known = new WeakMap<RoleSpec, { fields: Foresight; digest: string }>();

/** Returns the fields by which a role's requests outline its launch, and a digest of them. */
export function foresee(spec: Spec, role: RoleSpec): { fields: Foresight; digest: string } {
  let found = known.get(role);
  if (found) return found;
  const { command, data, ready, stop, image = spec.image, kubernetes = spec.kubernetes } = role;
  const outline = {
    words: Array.isArray(command) ? command.length : undefined,
    files: Object.keys({ ...spec.files, ...role.files }).length > 0 || undefined,
    data: data || undefined,
    ready: probeOf(ready),
    graceMs: stop.grace,
    stopSignal: ownStopSignal(role),
  };
  const fields = { image, outline, kubernetes };
  known.set(role, (found = { fields, digest: digest([fields]) }));
  return found;
}

/** Returns the parts of a readiness probe that the RM needs. */
export function probeOf(ready: Probe | undefined): CommandOf<'launch'>['ready'] {
  return ready && { http: ready.http, port: ready.port, command: ready.command };
}
