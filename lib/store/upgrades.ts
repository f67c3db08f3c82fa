// The one place that knows older formats. Stored items are never rewritten: their records are
// brought up to date each time that they are read, so the rest of the code sees only today's.
import { hasDataOnHost } from '../spec/schema/kubernetes.ts';
import type { RoleSpec, Spec } from '../spec/spec.ts';
import {
  type Builder,
  type Change,
  type Container,
  type Instance,
  type Role,
  type Strikes,
  type Table,
  type Tables,
  type Tally,
  volumeIn,
} from '../state/index.ts';

/** From one format to the next. */
interface Upgrade {
  /** By table. Each sees one record alone, as a commit holds only what changed, and declares its older shape. */
  records: { [T in Table]?: (record: never) => Tables[T] };
  /** What needs other records. It gets the whole state, once that format's last item is in. */
  whole?(state: Builder): void;
}

type RoleSpec1 = Omit<RoleSpec, 'after'> & { after: string[] };
type Spec1 = Omit<Spec, 'roles'> & { roles: Record<string, RoleSpec1> };

const FROM_1: Upgrade = {
  records: {
    specs(spec: Spec1) {
      const roles = Object.entries(spec.roles).map(([name, role]) => [name, roleFrom1(spec, role)]);
      return { ...spec, roles: Object.fromEntries(roles) };
    },
    instances: (instance: Instance) => ({
      ...instance,
      unmetAt: instance.request?.placement === 'placed' ? undefined : instance.request?.askedAt,
    }),
    // Every successor of a released container ran the current revision.
    containers: (container: Container) =>
      container.release ? { ...container, replaced: true } : container,
    roles: (role: Role) =>
      role.roll?.from === undefined
        ? role
        : { ...role, roll: { ...role.roll, good: role.roll.from } },
    strikes: (strikes: Omit<Strikes, 'instances' | 'lifeMs'>) => ({
      ...strikes,
      instances: [],
      lifeMs: 0,
    }),
    tallies: (tally: Omit<Tally, 'killed'>) => ({ ...tally, killed: 0 }),
  },
  whole(state) {
    for (const [name, instance] of state.rows('instances')) {
      const { role, lastHost, done } = instance;
      const data = lastHost !== undefined && state.roleSpec(role)?.data;
      const known: Partial<Instance> = {
        ...(data && { dataHost: lastHost, dataVolume: volumeIn(state.spec, role) }),
        // A success held whatever became of the spec. Without its template, a set-up job would count
        // as still to be done.
        ...(done === 'succeeded' && { succeededWith: state.must('roles', role).template }),
      };
      if (Object.keys(known).length > 0)
        state.apply(['instances', name, { ...instance, ...known }]);
    }
  },
};

/** Nothing that a template's digest covers may change here, or the role's containers would restart. */
function roleFrom1(spec: Spec1, role: RoleSpec1): RoleSpec {
  // Format 1 cannot tell a chosen `sticky` from the default, and `strict` is the one that keeps data.
  const onHost = hasDataOnHost(spec, role);
  const { policy } = role.placement;
  return {
    ...role,
    placement: { ...role.placement, policy: onHost && policy === 'sticky' ? 'strict' : policy },
    after: Object.fromEntries(role.after.map((other) => [other, 'ready'])),
  };
}

/**
 * The upgrade from each format to the next, beginning with format 1. Add one whenever older code
 * would misread today's records, or today's code older ones.
 *
 * Only commits and snapshots have differed so far, which is why `Table.update` may relabel a head,
 * an epoch or an access list. A format that changes one of those must upgrade it before that.
 */
const UPGRADES = [FROM_1];

/** The oldest format that can still be read. */
export const OLDEST_FORMAT = 1;

/** The format in which items are written. */
export const FORMAT = OLDEST_FORMAT + UPGRADES.length;

/** Says whether this version can read an item of the format. */
export function isReadable(format: unknown): format is number {
  return Number.isInteger(format) && Number(format) >= OLDEST_FORMAT && Number(format) <= FORMAT;
}

/**
 * Applies the changes of a commit or a snapshot's chunk, with today's records. `nextFormat` is that
 * of the item that will be applied next, if there is one.
 */
export function applyStored(
  state: Builder,
  changes: Change[],
  format: number,
  nextFormat = FORMAT,
): void {
  const upgrades = UPGRADES.slice(format - OLDEST_FORMAT);
  for (const change of changes) state.apply(upgrades.reduce(upgradeChange, change));
  for (const upgrade of upgrades.slice(0, Math.max(0, nextFormat - format))) upgrade.whole?.(state);
}

function upgradeChange(change: Change, { records }: Upgrade): Change {
  const [table, key, record] = change;
  const next = record === undefined ? undefined : records[table]?.(record as never);
  return next === undefined ? change : ([table, key, next] as Change);
}
