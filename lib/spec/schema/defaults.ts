// The defaults that depend on other keys. `fields.ts` has the rest.
import type { z } from 'zod';
import {
  isJob,
  type KubernetesSpec,
  listedNeed,
  type Need,
  portName,
  type RoleSpec,
  type Spec,
} from '../spec.ts';
import { mapValues } from './collections.ts';
import { type GangFields, ROLE_FIELDS, type RoleFields } from './fields.ts';
import { withGang } from './gang.ts';
import { hasDataOnHost } from './kubernetes.ts';

const DEFAULT_FAILURE_LIMIT = 10;

/**
 * The default `update.minReady` of a role with no probe, in which a program that crashes as it
 * starts is ready for a moment.
 */
const UNCHECKED_MIN_READY_MS = 2000;

interface Written {
  roles: Record<string, RoleFields>;
  gang?: z.output<typeof GangFields>;
  kubernetes?: KubernetesSpec;
}

/** Completes the roles and the gang of a document whose fields are each valid. */
export function withDefaults(app: Written): Pick<Spec, 'roles' | 'gang'> {
  const roles = mapValues(app.roles, (role, name) => complete(app, name, role));
  return withGang(roles, app.gang);
}

/**
 * Sorts a role's keys as the schema has them. A default that is filled in here would otherwise be
 * printed last.
 */
function inSchemaOrder<T extends object>(role: T): T {
  const keys = Object.keys(ROLE_FIELDS).filter((key) => key in role) as (keyof T)[];
  return Object.fromEntries(keys.map((key) => [key, role[key]])) as T;
}

function complete(app: Written, name: string, written: RoleFields): RoleSpec {
  const { ready, after, ...role } = written;
  const restart = restartOf(app, name, written);
  const { limit = isJob({ restart }) ? DEFAULT_FAILURE_LIMIT : 'unlimited', ...failures } =
    role.failures;
  const { minReady = isChecked(written) ? 0 : UNCHECKED_MIN_READY_MS } = role.update;
  const { policy = hasDataOnHost(app, role) ? 'strict' : 'sticky', ...placement } = role.placement;
  const spec: RoleSpec = {
    ...inSchemaOrder({ ...role, restart }),
    placement: { policy, ...placement },
    update: { ...role.update, minReady },
    failures: { limit, ...failures },
    after: Array.isArray(after)
      ? Object.fromEntries(after.map((other) => [other, needOf(app, other)]))
      : after,
  };
  if (!ready || !isChecked(written)) return spec;
  const [only, ...others] = role.ports;
  if (!ready.http || ready.port || !only || others.length > 0) return { ...spec, ready };
  const { http, ...rest } = ready;
  return { ...spec, ready: { http, port: portName(only), ...rest } };
}

function isChecked({ ready = {} }: RoleFields): boolean {
  return Object.keys(ready).length > 0;
}

function presetOf({ gang }: Written, name: string): string | undefined {
  return (gang?.roles?.includes(name) ?? true) ? gang?.preset : undefined;
}

/**
 * Returns a role's `restart`, or its default. Under a gang preset that is `on-failure`, as a
 * trainer that has finished must not train again. But TensorFlow's `ps` serves until it is stopped.
 */
function restartOf(app: Written, name: string, role: RoleFields): RoleSpec['restart'] {
  const preset = presetOf(app, name);
  const trains = preset !== undefined && !(preset === 'tensorflow' && name === 'ps');
  return role.restart ?? (trains ? 'on-failure' : 'always');
}

function needOf(app: Written, name: string): Need {
  const role = Object.hasOwn(app.roles, name) ? app.roles[name] : undefined;
  // A preset gives each member a port, and a role that does not exist is refused later.
  if (!role || presetOf(app, name)) return 'ready';
  const ready = isChecked(role) ? role.ready : undefined;
  return listedNeed({ restart: restartOf(app, name, role), ready, ports: role.ports });
}
