// What a change of spec means for the instances, in words.
import type { Plan } from '../protocol/api.ts';
import type { RoleSpec } from '../spec/spec.ts';
import { gangWith, memberRoles } from './gang/members.ts';
import { instances } from './groups.ts';
import { nameOf } from './names.ts';
import { peersOf } from './peers.ts';
import type { Role } from './records.ts';
import { editionOf, outdatedCount, rollObstacle } from './roll-view.ts';
import type { State } from './state.ts';

/** Of one role: in a plan's list, and in its sentence. */
const MAX_NAMED_RESTARTS = 100;
const NAMED_IN_WORDS = 10;

export function effectsOf(before: State, after: State): Pick<Plan, 'effects' | 'restarts'> {
  const plan = { effects: [] as string[], restarts: [] as string[] };
  if (!after.active) {
    const changed = after.app.revision !== before.app.revision;
    if (changed) plan.effects.push('The app is not running: this takes effect when it is started.');
    return plan;
  }
  const resumes = ({ name, roll }: Role): boolean =>
    !!before.get('roles', name)?.roll?.paused && !roll?.paused;
  const rolls = (role: Role): boolean =>
    (resumes(role) || before.get('roles', role.name)?.template !== role.template) &&
    outdatedCount(after, role) > 0;
  const gangRestarts = memberRoles(after).some(
    (role) => rolls(role) || before.get('roles', role.name)?.desired !== role.desired,
  );

  for (const role of after.roles) {
    const { name, desired } = role;
    const [old, spec] = [before.get('roles', name), after.roleSpec(name)];
    const say = (words: string): unknown => plan.effects.push(`Role ${name} ${words}`);
    if (!old) say(`is added, with ${desired} instance${desired === 1 ? '' : 's'}.`);
    else if (!spec && before.roleSpec(name)) say('drains.');
    if (!old || !spec) continue;
    if (old.desired !== desired) say(`goes from ${old.desired} to ${desired} instances.`);
    if (resumes(role)) say('goes on with its paused update.');
    const ganged = gangRestarts && gangWith(after, name) !== undefined;
    if (!ganged && !rolls(role)) continue;
    const obstacle = rollObstacle(after, role, spec);
    if (obstacle) say(`cannot be updated. ${obstacle}`);
    const { names, count } = restartsOf(after, role, ganged);
    if (obstacle || count === 0) continue;

    plan.restarts.push(...names);
    const more = count > NAMED_IN_WORDS ? ` and ${count - NAMED_IN_WORDS} more` : '';
    const pace = ganged ? ' with its gang' : `, ${spec.update.batch} at a time`;
    say(`restarts${pace}: ${names.slice(0, NAMED_IN_WORDS).join(', ')}${more}.`);
    for (const words of warnings(before, after, name, spec, rolls)) say(words);
  }
  return plan;
}

function* warnings(
  before: State,
  after: State,
  name: string,
  { ports, placement }: RoleSpec,
  rolls: (role: Role) => boolean,
): Generator<string> {
  const { policy, label } = placement;
  if (policy === 'strict' && label && label !== before.roleSpec(name)?.placement.label) {
    yield 'is strict, so it stays on its hosts whatever their label, until `restart --move`.';
  }
  const holders = after.roles.filter(
    (other) =>
      other.desired > 0 &&
      !(gangWith(after, name) && gangWith(after, other.name)) &&
      (other.name === name || !rolls(other)) &&
      peersOf(after, other.name).some((peer) => peer.role === name && ports.includes(peer.port)),
  );
  if (holders.length === 0) return;
  const names = holders.map((role) => role.name).join(', ');
  yield `gets new ports, and running instances of ${names} keep the old ones that they were given.`;
}

/** The review has yet to remove the highest indexes of a role that shrinks. */
function restartsOf(state: State, role: Role, all: boolean): { names: string[]; count: number } {
  const edition = editionOf(role);
  const names: string[] = [];
  let [count, seen] = [0, 0];
  for (const instance of state.members(instances.wanted(role.name))) {
    if (seen++ === role.desired) break;
    const { launch, release } = state.get('containers', instance.container ?? '') ?? {};
    if (!launch || release || (!all && launch.template === edition)) continue;
    if (count++ < MAX_NAMED_RESTARTS) names.push(nameOf(instance));
  }
  return { names, count };
}
