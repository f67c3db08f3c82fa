// Replaces a role's outdated containers a batch at a time, after a change of spec or a restart.
import { Problem } from '../protocol/problem.ts';
import type { RoleSpec } from '../spec/spec.ts';
import { formatDuration } from '../spec/units.ts';
import type { Draft } from './draft.ts';
import { awaitsVerdict } from './gang/members.ts';
import type { Role, Roll } from './records.ts';
import { restartInstance } from './restart.ts';
import {
  downCount,
  isToMove,
  outdated,
  outdatedCount,
  rollingAhead,
  rollObstacle,
  stranded,
} from './roll-view.ts';
import { rollBack } from './rollback.ts';
import type { State } from './state.ts';
import { healthDeadline, upCount } from './up.ts';

function* rolls(state: State): Generator<[Role, Roll, RoleSpec]> {
  for (const role of state.roles) {
    const spec = state.roleSpec(role.name);
    if (role.roll && spec) yield [role, role.roll, spec];
  }
}

/** Pauses each roll that has failed or timed out, or takes the app back. That may resize roles. */
export function haltFailedRolls(draft: Draft): void {
  for (const [role, roll, spec] of draft.budgeted(rolls(draft))) {
    let failure = !roll.paused && failureOf(draft, role, roll, spec);
    if (!failure) continue;
    if (spec.update.onFailure === 'rollback' && roll.from !== undefined) {
      const refusal = tryRollBack(
        draft,
        roll.from,
        `The update of ${role.name} failed. ${failure}`,
      );
      if (!refusal) return haltFailedRolls(draft);
      failure += ` It could not be rolled back: ${refusal}`;
    }
    draft.patch('roles', role.name, {
      roll: { ...roll, failure, paused: true, deadline: undefined },
    });
    draft.note('update', `The update of ${role.name} is paused. ${failure}`);
  }
}

function failureOf(draft: Draft, role: Role, roll: Roll, spec: RoleSpec): string | undefined {
  if (roll.failure && !awaitsVerdict(draft, role.name)) return roll.failure;
  if ((rollDeadline(draft, role) ?? Infinity) <= draft.now) {
    const limit = formatDuration(spec.update.timeout);
    return `An instance was not ready within the update.timeout of ${limit}.`;
  }
  if ((healthDeadline(draft, role) ?? Infinity) <= draft.now) {
    return 'It kept the role under its health.minPercent.';
  }
  return rollObstacle(draft, role, spec);
}

/** A deadline that passes while every instance is up waits for the next to go down. */
export function rollDeadline(state: State, role: Role): number | undefined {
  return role.roll?.deadline && downCount(state, role) > 0 ? role.roll.deadline : undefined;
}

/** Gives the reason if it is refused. A review that threw would refuse every later step too. */
function tryRollBack(draft: Draft, revision: number, reason: string): string | undefined {
  try {
    draft.atomically(() => {
      const failed = draft.app.revision;
      draft.note('update', reason);
      rollBack(draft, { revision });
      if (draft.app.revision === failed) {
        throw new Problem('wrong-state', `the app has the spec of revision ${revision} already.`);
      }
      draft.patchApp({ rolledBack: { revision: failed, reason } });
      // The way back gets the whole of `health.for`. If it fails too, it pauses.
      for (const [{ name }, roll] of rolls(draft)) {
        draft.patch('roles', name, { roll: { ...roll, from: undefined }, unhealthyAt: undefined });
      }
    });
    return undefined;
  } catch (error) {
    if (error instanceof Problem) return error.message;
    throw error;
  }
}

export function advanceRolls(draft: Draft): void {
  // All are judged before any goes on, as one that has finished lets its dependants begin.
  for (const each of rolls(draft)) observe(draft, ...each);
  for (const each of rolls(draft)) advance(draft, ...each);
}

function observe(draft: Draft, role: Role, roll: Roll, { update }: RoleSpec): void {
  const up = upCount(draft, role);
  const until = up > roll.up ? draft.now + update.minReady : (roll.calmAt ?? 0);
  const calmAt = until > draft.now ? until : undefined;
  const busy = calmAt || role.restart || outdatedCount(draft, role) + downCount(draft, role) > 0;
  draft.patch('roles', role.name, { roll: busy ? { ...roll, up, calmAt } : undefined });
  if (!busy && role.desired > 0) draft.note('update', `Role ${role.name} is up to date.`);
}

function advance(draft: Draft, role: Role, roll: Roll, spec: RoleSpec): void {
  const { batch, timeout } = spec.update;
  let { deadline } = roll;
  const waits = roll.paused || rollingAhead(draft, role.name);
  // Those that are not ready serve nobody, and may be the very ones that this revision mends.
  for (const which of waits ? [] : (['unready', 'ready'] as const)) {
    for (const container of draft.budgeted(outdated(draft, role, which))) {
      if (which === 'ready' && (roll.calmAt || downCount(draft, role) >= batch)) break;
      const instance = draft.must('instances', container.instance ?? '');
      restartInstance(draft, instance, isToMove(role, container), 'it is outdated');
      deadline = undefined;
    }
  }
  if (!waits && downCount(draft, role) > 0) {
    // The timeout is for the new container, so the old one's time to stop or be lost comes on top.
    deadline ??= draft.now + spec.stop.drain + spec.stop.grace + timeout;
    for (const [, lostAt] of stranded(draft, role)) deadline = Math.max(deadline, lostAt + timeout);
  } else if (waits || !roll.calmAt) {
    // It stands during `minReady`, or a container that flaps would never time out.
    deadline = undefined;
  }
  draft.patch('roles', role.name, { roll: { ...roll, up: upCount(draft, role), deadline } });
}
