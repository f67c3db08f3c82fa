// What `gang` adds to a spec, and the checks that it needs.
import { GANG_PORT, type GangSpec, portName, type RoleSpec, type Spec } from '../spec.ts';
import type { SpecIssue } from '../spec-error.ts';
import { quote, suggest } from '../wording.ts';
import { mapValues } from './collections.ts';
import { MAX_PORTS } from './limits.ts';
import { roleNamed } from './references.ts';

type Roles = Pick<Spec, 'env' | 'roles' | 'gang'>;
type Written = Omit<GangSpec, 'roles'> & { roles?: string[] };

/** The task types that TensorFlow's distribution strategies take, with the most of each. */
const TENSORFLOW_TASKS = new Map([
  ['chief', 1],
  ['worker', Infinity],
  ['ps', Infinity],
  ['evaluator', 1],
]);

/** Returns why the gang's framework would refuse so many instances of the role, if it would. */
export function sizeFault(
  { gang }: Pick<Spec, 'gang'>,
  role: string,
  size: number,
): string | undefined {
  const isTask = gang?.preset === 'tensorflow' && gang.roles.includes(role);
  if (!isTask || size <= (TENSORFLOW_TASKS.get(role) ?? Infinity)) return undefined;
  return `TensorFlow takes at most one ${role}, and not ${size}.`;
}

/**
 * Completes a gang and its member roles. Each member waits for all that any of them waits for, and
 * under a preset has the port on which its peers reach it.
 */
export function withGang(given: Spec['roles'], written?: Written): Pick<Spec, 'roles' | 'gang'> {
  if (!written) return { roles: given };
  const { roles: members = Object.keys(given), ...rest } = written;
  const gang: GangSpec = { roles: [...new Set(members)], ...rest };
  if (!written.roles) gang.implied = true;
  const awaited = Object.entries(given)
    .flatMap(([name, { after }]) => (gang.roles.includes(name) ? Object.entries(after) : []))
    .filter(([name]) => Object.hasOwn(given, name) && !gang.roles.includes(name));
  // Where members wait for different things of one role, the later of the two holds for all.
  const needs = [...awaited, ...awaited.filter(([, need]) => need === 'succeeded')];
  const roles = mapValues(given, (role, name) => {
    if (!gang.roles.includes(name)) return role;
    const lacks = gang.preset && !role.ports.map(portName).includes(GANG_PORT);
    const ports = lacks ? [...role.ports, GANG_PORT] : role.ports;
    return { ...role, ports, after: { ...role.after, ...Object.fromEntries(needs) } };
  });
  return { roles, gang };
}

/**
 * Refuses a gang that is empty or names no real role, and members that wait for each other or do
 * not fit the preset.
 */
export function* checkGang(spec: Roles): Generator<SpecIssue> {
  if (spec.gang?.roles.length === 0) {
    yield { path: ['gang', 'roles'], message: 'is empty. Name roles, or leave it out for all.' };
  }
  for (const [index, name] of spec.gang?.roles.entries() ?? []) {
    const role = roleNamed(spec, name);
    if (!role) {
      const message = `there is no role ${quote(name)}. ${suggest(name, Object.keys(spec.roles))}`;
      yield { path: ['gang', 'roles', index], message };
    } else if (role.ports.length > MAX_PORTS) {
      const message = `must have fewer than ${MAX_PORTS} entries, as the gang's preset adds one.`;
      yield { path: ['roles', name, 'ports'], message };
    }
    if (role) yield* checkTask(spec, name, role);
    for (const other of Object.keys(role?.after ?? {})) {
      if (other === name || !spec.gang?.roles.includes(other)) continue;
      const message = `can never be met: ${name} and ${other} are in the gang, so they start together. Remove it, or leave one out of gang.roles.`;
      yield { path: ['roles', name, 'after', other], message };
    }
  }
}

/**
 * Checks a role against TensorFlow's task types. TensorFlow would find these faults only at run
 * time, and use up the gang's restarts on them.
 */
function* checkTask(spec: Roles, name: string, { instances }: RoleSpec): Generator<SpecIssue> {
  if (spec.gang?.preset !== 'tensorflow') return;
  if (!TENSORFLOW_TASKS.has(name)) {
    const hint = suggest(name, [...TENSORFLOW_TASKS.keys()]);
    const message = `is no task type of TensorFlow's, so it cannot be in a gang with that preset. Rename it, or leave it out of gang.roles. ${hint}`;
    yield { path: ['roles', name], message };
  }
  const message = sizeFault(spec, name, instances);
  if (message) yield { path: ['roles', name, 'instances'], message };
}
