// A gang forms, runs and stops as one. Each time round is a generation.
import { formatDuration } from '../../spec/schema/units.ts';
import type { Draft } from '../model/draft.ts';
import { containers, instances } from '../model/indexes.ts';
import { asBound } from '../model/invariants.ts';
import { GANG_RETRY_MS } from '../model/limits.ts';
import { chance, nameOf } from '../model/names.ts';
import type { Container, Failure, Gang, Role } from '../model/records.ts';
import { currentRequestHash } from '../queries/demand.ts';
import {
  countIn,
  gangOf,
  gangWith,
  lacksPorts,
  memberRoles,
  sizeOf,
  UNFORMED,
} from '../queries/gang/members.ts';
import { instanceOf } from '../queries/links.ts';
import { missingPeer } from '../queries/peers.ts';
import { overflowIn } from '../queries/references/lengths.ts';
import { isToMove } from '../queries/rolls.ts';
import { backoffAfter, charge } from './failures.ts';
import { release } from './release.ts';
import { cancel } from './requests.ts';
import { restartInstance } from './restart.ts';
import { updateOf } from './roll-endings.ts';

const STEPS = [
  ['running', keepWhole],
  ['forming', form],
  ['stopping', stop],
] as const;

/** Moves the gang through its phases, as far as its members allow. */
export function steerGang(draft: Draft): void {
  if (!draft.spec.gang) return draft.delete('gang', '');
  for (const [phase, step] of STEPS) {
    const gang = gangOf(draft);
    if (gang?.phase === phase) step(draft, gang);
  }
  if ((gangOf(draft)?.retryAt ?? Infinity) <= draft.now) update(draft, { retryAt: undefined });
}

/** What the gang needs to know of the end of a member's container. */
export interface MemberEnding {
  role: string;
  headline: string;
  /** The cluster took the container away. */
  taken: boolean;
  /** It ended early, and by its own doing. */
  short: boolean;
  failure?: Failure;
}

/**
 * Stops the gang for a member's ending, or excuses the failure that stopped it. It is called for
 * any ending but a job's success.
 */
export function onMemberEnded(draft: Draft, ending: MemberEnding): void {
  const gang = gangWith(draft, ending.role);
  if (gang?.phase === 'running') {
    const shortLives = ending.short ? (gang.shortLives ?? 0) + 1 : undefined;
    const wait = backoffAfter(draft.roleSpec(ending.role), shortLives ?? 0);
    const retryAt = wait ? draft.now + wait : undefined;
    beginStop(draft, gang, ending.headline, { failure: ending.failure, shortLives, retryAt });
  } else if (gang?.failure && ending.taken) {
    // Its peers crash as soon as they miss it, and their reports may well come first.
    update(draft, { failure: undefined, shortLives: undefined, retryAt: undefined });
    for (const { name, roll } of memberRoles(draft)) {
      if (roll && !roll.paused)
        draft.patch('roles', name, { roll: { ...roll, failure: undefined } });
    }
    draft.note('gang', "The gang's failure does not count, as a member was preempted or lost.");
  }
}

/**
 * Stops the gang for a member that hangs. A member that hangs costs its gang a restart, or one that
 * never gets ready would restart for ever.
 */
export function stopForHang(draft: Draft, container: Container, story: string): void {
  const { role, instance } = asBound(container);
  const gang = gangWith(draft, role);
  if (gang?.phase !== 'running') return;
  const blame = updateOf(draft, draft.must('instances', instance), container) ? 'update' : 'gang';
  beginStop(draft, gang, story, { failure: { role, instance, short: false, story, blame } });
}

function keepWhole(draft: Draft, gang: Gang): void {
  const leaving = memberRoles(draft)
    .map(({ name }) => draft.first(containers.inState(name, 'releasing')))
    .find(Boolean);
  if (leaving) return beginStop(draft, gang, `${leaving.instance} is being released.`);
  const held = countIn(draft, 'allocated', 'starting', 'running', 'succeeded');
  if (held !== sizeOf(draft)) beginStop(draft, gang, 'Its members have changed.');
}

function form(draft: Draft, gang: Gang): void {
  const size = sizeOf(draft);
  const launched = countIn(draft, 'starting', 'running', 'succeeded');
  const granted = memberRoles(draft).every((role) => canLaunch(draft, role));
  // Members that run already were adopted from an inventory, or began before there was a gang.
  if (size > 0 && (granted || launched === size) && countIn(draft, 'releasing') === 0) {
    const { restarts, shortLives } = gang;
    const generation = gang.generation + 1;
    draft.put('gang', '', { phase: 'running', generation, restarts, shortLives });
    return draft.note('gang', `Generation ${generation} of the gang has all ${size} containers.`);
  }
  if (launched > 0) return beginStop(draft, gang, 'Only some of its members were running.');

  const { timeout = 0 } = draft.spec.gang ?? {};
  const holding = countIn(draft, 'allocated', 'releasing') > 0;
  const holdingAt = holding ? (gang.holdingAt ?? draft.now) : undefined;
  if (holdingAt === undefined || holdingAt + timeout > draft.now) {
    return update(draft, { holdingAt });
  }
  // Two gangs that hold each other's room time out together, and must not come back together.
  const timeouts = (gang.timeouts ?? 0) + 1;
  const longest = Math.min(timeout, GANG_RETRY_MS) * 2 ** Math.min(timeouts - 1, 2);
  const wait = 1 + Math.floor(longest * chance([timeouts, draft.app.name, draft.app.run]));
  const because =
    `It had ${countIn(draft, 'allocated')} of ${size} containers at its timeout of ` +
    `${formatDuration(timeout)}, so it gives them back and asks again in ${formatDuration(wait)}.`;
  beginStop(draft, gang, because, { timeouts, retryAt: draft.now + wait, shortLives: undefined });
}

function canLaunch(draft: Draft, role: Role): boolean {
  const { name, desired } = role;
  if (lacksPorts(draft, role)) return false;
  const granted = containers.withRequestHash(name, currentRequestHash(draft, name));
  if (draft.count(granted) !== desired) return false;
  return desired === 0 || !(missingPeer(draft, name) ?? overflowIn(draft, name));
}

function beginStop(draft: Draft, gang: Gang, because: string, fields?: Partial<Gang>): void {
  update(draft, { ...fields, phase: 'stopping', holdingAt: undefined });
  const what = gang.phase === 'running' ? `Generation ${gang.generation} of the gang` : 'The gang';
  draft.note('gang', `${what} stops. ${because}`);
}

function stop(draft: Draft, { failure, restarts }: Gang): void {
  const done = draft.workThrough(memberRoles(draft), (role) => dismiss(draft, role));
  if (!done || countIn(draft, 'releasing') > 0) return;
  update(draft, { phase: 'forming', failure: undefined });
  if (!failure) return;

  if (failure.blame === 'update' || failure.blame === 'host') return charge(draft, failure);

  const limit = draft.spec.gang?.restarts ?? 'unlimited';
  const spent = limit !== 'unlimited' && restarts >= limit;
  const over = `The gang has failed after ${restarts} of its ${limit} restarts (gang.restarts). Last,`;
  charge(draft, failure, spent ? over : undefined);
  if (draft.active) update(draft, { restarts: restarts + 1 });
}

function dismiss(draft: Draft, role: Role): void {
  const because = 'its gang is stopping';
  for (const which of ['allocated', 'starting', 'running'] as const) {
    for (const container of draft.budgetedRows(containers.inState(role.name, which))) {
      const instance = instanceOf(draft, container);
      if (isToMove(role, container)) restartInstance(draft, instance, true, because);
      else release(draft, container, because);
    }
  }
  for (const instance of draft.budgetedRows(instances.requested(role.name))) {
    cancel(draft, instance);
  }
  for (const instance of draft.budgetedRows(instances.succeeded(role.name))) {
    draft.patch('instances', nameOf(instance), { done: undefined, succeededWith: undefined });
  }
}

function update(draft: Draft, fields: Partial<Gang>): void {
  draft.put('gang', '', { ...(draft.get('gang', '') ?? UNFORMED), ...fields });
}
