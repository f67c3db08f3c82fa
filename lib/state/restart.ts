import type { RestartCall } from '../protocol/api.ts';
import { Problem } from '../protocol/problem.ts';
import type { Draft } from './draft.ts';
import { gangWith } from './gang/members.ts';
import { instances } from './groups.ts';
import { knownInstance, knownRole } from './known.ts';
import { nameOf } from './names.ts';
import type { Instance, Role } from './records.ts';
import { release } from './release.ts';
import { cancel } from './requests.ts';
import { upCount } from './up.ts';

/** Restarts an instance, a role, or with neither named the whole app. */
export function restart(draft: Draft, { role, instance, move = false }: RestartCall): void {
  const { name, state } = draft.app;
  if (!draft.active) {
    throw new Problem('wrong-state', `${name} is ${state}, so there is nothing to restart.`);
  }
  if (role !== undefined && instance !== undefined) {
    throw new Problem('invalid-change', 'Name a role or an instance, not both.');
  }
  if (instance !== undefined) {
    const known = knownInstance(draft, instance, ['instance']);
    draft.note('restart', `${instance} was told to restart.`, instance);
    return restartInstance(draft, known, move);
  }
  const roles = role === undefined ? draft.roles : [knownRole(draft, role, ['role'])];
  for (const each of roles.filter(({ name }) => draft.roleSpec(name))) {
    draft.patch('roles', each.name, { restartedIn: draft.version });
    beginRoll(draft, each.name, { move });
  }
  draft.note(
    'restart',
    `${role === undefined ? 'Every role' : `Role ${role}`} was told to restart.`,
  );
}

/** One that is under way goes on, and keeps its way back. */
export function beginRoll(
  draft: Draft,
  name: string,
  wish: { move?: boolean; from?: number },
): void {
  const role = draft.must('roles', name);
  const { from = wish.from, calmAt } = role.roll ?? {};
  const movedIn = wish.move ? draft.version : role.roll?.movedIn;
  const move = !!(wish.move || role.restart?.move);
  draft.patch('roles', name, {
    restart: { orderedIn: draft.version, after: -1, move },
    roll: { from, movedIn, up: upCount(draft, role), calmAt },
  });
}

export function resumeRolls(draft: Draft): void {
  for (const { name, roll } of draft.roles) {
    if (!roll?.failure) continue;
    draft.patch('roles', name, { roll: { ...roll, failure: undefined, paused: undefined } });
    draft.note('update', `The update of ${name} goes on.`);
  }
}

/**
 * Ends the back-offs and, for a move, the ties of the instances that the roll has no container to
 * replace for. A role may have more than one commit can hold, so the order is kept in the state.
 */
export function continueRestart(draft: Draft, { name, restart: order }: Role): void {
  if (!order) return;
  let { after } = order;
  for (const instance of draft.budgeted(draft.members(instances.wanted(name), { after }))) {
    const container = draft.get('containers', instance.container ?? '');
    const newer = container && container.recordedIn > order.orderedIn;
    // Work that has succeeded is run again only if its instance is named.
    const spared = container && !container.release && (container.launch || !order.move);
    if (!newer && !spared && !instance.done) restartInstance(draft, instance, order.move);
    after = instance.index;
  }
  draft.patch('roles', name, { restart: draft.full ? { ...order, after } : undefined });
}

/** A job that a new revision turns into a service has no instance that is done. */
export function reviveServices(draft: Draft, { name }: Role): void {
  if (draft.roleSpec(name)?.restart !== 'always') return;
  for (const instance of draft.budgeted(draft.members(instances.succeeded(name)))) {
    restartInstance(draft, instance, false);
  }
}

export function restartInstance(
  draft: Draft,
  instance: Instance,
  move: boolean,
  because = move ? 'it was told to move' : 'it was told to restart',
): void {
  if (instance.container) release(draft, draft.must('containers', instance.container), because);
  if (!instance.container && gangWith(draft, instance.role)?.retryAt) {
    draft.patch('gang', '', { retryAt: undefined, shortLives: undefined });
  }
  if (move && instance.request?.hosts.length) cancel(draft, instance, because);
  draft.patch('instances', nameOf(instance), {
    done: undefined,
    backoffUntil: undefined,
    shortLives: undefined,
    // A grant for a request from before the move would take it back to where it was.
    ...(move && { lastHost: undefined, moving: true, vacatedIn: draft.version }),
  });
}
