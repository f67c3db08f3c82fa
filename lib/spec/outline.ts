// What can be said of a role's launch before it has a container, for an RM that fixes the launch
// when it makes the container. The core passes it on in requests, and reads none of it.
import { ownStopSignal, type Probe, type RoleSpec, type Spec } from './spec.ts';

/** The parts of a readiness probe that an RM needs. */
export type RmProbe = Pick<Probe, 'http' | 'port' | 'command'>;

/** The fields of a request that outline its launch. lib/protocol/rm.ts describes each. */
export interface LaunchOutline extends Pick<RoleSpec, 'image' | 'kubernetes'> {
  outline: {
    words?: number;
    files?: boolean;
    data?: boolean;
    ready?: RmProbe;
    graceMs: number;
    stopSignal?: string;
  };
}

/**
 * Returns the outline of a role's launch. It has the command's length and not its text, which may
 * hold a secret. Digests of it are stored, so a change to its keys or their order would cancel every
 * open request.
 */
export function outlineOf(spec: Spec, role: RoleSpec): LaunchOutline {
  const { command, data, ready, stop, image = spec.image, kubernetes = spec.kubernetes } = role;
  const outline = {
    words: Array.isArray(command) ? command.length : undefined,
    files: Object.keys({ ...spec.files, ...role.files }).length > 0 || undefined,
    data: data || undefined,
    ready: probeOf(ready),
    graceMs: stop.grace,
    stopSignal: ownStopSignal(role),
  };
  return { image, outline, kubernetes };
}

/** Returns the parts of a readiness probe that an RM needs. */
export function probeOf(ready: Probe | undefined): RmProbe | undefined {
  return ready && { http: ready.http, port: ready.port, command: ready.command };
}
