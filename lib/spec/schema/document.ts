// The written form of a spec, and the way back to it from a parsed one.
import { type GangSpec, listedNeed, type RoleSpec, type SlowSpec, type Spec } from '../spec.ts';
import { mapValues } from './collections.ts';
import { roleNamed } from './references.ts';
import { formatDuration, formatMemory } from './units.ts';

/** A spec as a user writes it: durations like `30s`, memory like `256Mi`, defaults optional. */
export interface SpecDocument extends Written<
  Omit<Spec, 'gang' | 'roles'>,
  'startTimeout' | 'lifetime'
> {
  name: string;
  gang?: Written<Omit<GangSpec, 'implied'>, 'timeout'>;
  roles: Record<string, RoleDocument>;
}

/** A role's other keys are written as they are parsed, and all but `command` are optional. */
interface RoleDocument extends Partial<Omit<RoleSpec, keyof Respelt>>, Respelt {
  command: RoleSpec['command'];
}

/** The keys of a role whose written form differs from the parsed one. */
interface Respelt {
  resources?: { memory?: string | number; vcores?: number | 'max'; gpus?: number };
  placement?: Written<RoleSpec['placement'], 'escalateAfter'>;
  failures?: Written<RoleSpec['failures'], 'window' | 'shortLife' | 'backoff'>;
  health?: Written<NonNullable<RoleSpec['health']>, 'for' | 'after'>;
  stop?: Written<RoleSpec['stop'], 'grace' | 'drain'>;
  update?: Written<RoleSpec['update'], 'timeout' | 'minReady'>;
  ready?: Written<NonNullable<RoleSpec['ready']>, 'restartAfter'>;
  after?: string[] | RoleSpec['after'];
  slow?: Written<SlowSpec, 'window' | 'stallAfter' | 'warmup'>;
}

type Written<T, Duration extends keyof T> = Partial<Omit<T, Duration> & Record<Duration, string>>;

/**
 * Turns a spec back into a document, as the inverse of `parseSpec`. Defaults are written out, so
 * the document shows all that applies.
 */
export function formatSpec(spec: Spec): SpecDocument {
  const { gang, ...app } = spec;
  return {
    ...withDurations(app, 'startTimeout', 'lifetime'),
    name: spec.name,
    ...(gang && { gang: formatGang(gang) }),
    roles: mapValues(spec.roles, (role) => formatRole(spec, role)),
  };
}

function formatGang({ implied, roles, ...rest }: GangSpec): SpecDocument['gang'] {
  return withDurations({ ...(!implied && { roles }), ...rest }, 'timeout');
}

/** `after` is written as a list wherever that means the same as the map. */
function formatAfter(spec: Spec, { after }: RoleSpec): RoleDocument['after'] {
  const plain = Object.entries(after).every(([name, need]) => {
    const awaited = roleNamed(spec, name);
    return awaited && listedNeed(awaited) === need;
  });
  return plain ? Object.keys(after) : after;
}

function formatRole(spec: Spec, role: RoleSpec): RoleDocument {
  const { health, ready, ...rest } = role;
  const { memory } = role.resources;
  return {
    ...rest,
    after: formatAfter(spec, role),
    resources: { ...role.resources, memory: memory === 'max' ? memory : formatMemory(memory) },
    placement: withDurations(role.placement, 'escalateAfter'),
    failures: withDurations(role.failures, 'window', 'shortLife', 'backoff'),
    stop: withDurations(role.stop, 'grace', 'drain'),
    update: withDurations(role.update, 'timeout', 'minReady'),
    slow: withDurations(role.slow, 'window', 'stallAfter', 'warmup'),
    ...(health && { health: withDurations(health, 'for', 'after') }),
    ...(ready && { ready: withDurations(ready, 'restartAfter') }),
  };
}

function withDurations<T extends object, Key extends keyof T & string>(
  section: T,
  ...durations: Key[]
): Written<T, Key> {
  const entries = Object.entries(section).map(([key, value]) => [
    key,
    durations.includes(key as Key) && typeof value === 'number' ? formatDuration(value) : value,
  ]);
  return Object.fromEntries(entries) as Written<T, Key>;
}
