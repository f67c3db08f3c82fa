// What a member is told of its gang, in the variables that its framework reads.
import { mapValues } from '../../../spec/schema/collections.ts';
import { GANG_PORT, type GangSpec } from '../../../spec/spec.ts';
import { instances } from '../../model/indexes.ts';
import { nameOf } from '../../model/names.ts';
import type { Instance } from '../../model/records.ts';
import type { State } from '../../model/state.ts';
import { hostAndPort, presentAddress } from '../references/addresses.ts';

type Variables = Record<string, string | number>;

interface Roster {
  /** By role, each member's `host:port`. */
  addresses: Map<string, string[]>;
  /** By instance. Indexes may have gaps, and ranks may not. */
  seats: Map<string, { rank: number; inRole: number }>;
}

/** Every launch of a page needs the whole roster, and a state never changes. */
const rosters = new WeakMap<State, Roster>();

/**
 * Returns the variables of the gang's preset for one member. The spec's own `env` overrides these.
 */
export function presetVariables(
  state: State,
  gang: GangSpec | undefined,
  instance: Instance,
): Record<string, string> {
  if (!gang?.preset || !gang.roles.includes(instance.role)) return {};
  const roster = rosters.get(state) ?? rosterOf(state);
  rosters.set(state, roster);
  const variables = { pytorch, tensorflow }[gang.preset](roster, instance, state);
  return mapValues(variables, (value) => `${value}`);
}

function rosterOf(state: State): Roster {
  const roster: Roster = { addresses: new Map(), seats: new Map() };
  for (const role of state.spec.gang?.roles ?? []) {
    const members = [...state.members(instances.wanted(role))];
    for (const [inRole, member] of members.entries()) {
      roster.seats.set(nameOf(member), { rank: roster.seats.size, inRole });
    }
    const addresses = members.map(
      (member) => hostAndPort(presentAddress(state, member), GANG_PORT) ?? '',
    );
    if (addresses.length > 0) roster.addresses.set(role, addresses);
  }
  return roster;
}

/** A container is a node with one process, unless it runs `torchrun`, which reads `PET_*`. */
function pytorch({ addresses, seats }: Roster, instance: Instance, state: State): Variables {
  const { rank = 0, inRole = 0 } = seats.get(nameOf(instance)) ?? {};
  const [[master = ''] = []] = addresses.values();
  const [, host = '', port = ''] = /^\[?(.*?)\]?:(\d+)$/.exec(master) ?? [];
  const restarts = state.spec.gang?.restarts;
  return {
    ...{ RANK: rank, WORLD_SIZE: seats.size, LOCAL_RANK: 0, LOCAL_WORLD_SIZE: 1 },
    ...{ GROUP_RANK: rank, GROUP_WORLD_SIZE: seats.size },
    ...{ ROLE_NAME: instance.role, ROLE_RANK: inRole },
    ROLE_WORLD_SIZE: addresses.get(instance.role)?.length ?? 0,
    ...{ MASTER_ADDR: host, MASTER_PORT: port, PET_MASTER_ADDR: host, PET_MASTER_PORT: port },
    ...{ PET_NNODES: seats.size, PET_NODE_RANK: rank },
    TORCHELASTIC_RUN_ID: state.app.run,
    TORCHELASTIC_RESTART_COUNT: (state.get('gang', '')?.generation ?? 1) - 1,
    ...(typeof restarts === 'number' && { TORCHELASTIC_MAX_RESTARTS: restarts }),
    PYTHONUNBUFFERED: 1,
  };
}

function tensorflow({ addresses, seats }: Roster, instance: Instance): Variables {
  // An evaluator takes no part in training, and the others would wait for it if they knew of it.
  const cluster = [...addresses].filter(([role]) => role !== 'evaluator' || role === instance.role);
  const task = { type: instance.role, index: seats.get(nameOf(instance))?.inRole ?? 0 };
  const config = { cluster: Object.fromEntries(cluster), task, environment: 'cloud' };
  return { TF_CONFIG: JSON.stringify(config), PYTHONUNBUFFERED: 1 };
}
