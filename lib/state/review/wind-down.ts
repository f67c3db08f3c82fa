// Stops a run. Its requests are cancelled, its containers are released role by role, and it becomes
// final once none is left. If that is overdue, the containers that have had their grace are killed.
import { endContainer } from '../actions/endings.ts';
import { release, stopTimeOf } from '../actions/release.ts';
import { cancel } from '../actions/requests.ts';
import type { Draft } from '../model/draft.ts';
import { containers, type Index, instances } from '../model/indexes.ts';
import { STOP_OVERDUE_MS } from '../model/limits.ts';
import type { Container } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { stoppingFirst } from '../queries/role-order.ts';
import type { Pass, Timer } from './pass.ts';
import { putBack, stopMs } from './timers.ts';

declare module '../../protocol/history-kinds.ts' {
  interface HistoryKinds {
    overdue: true;
  }
}

/** At `ending.killAt` the stop is overdue, and containers that have had their grace are killed. */
const overdueTimer: Timer = {
  due: (draft) => draft.app.ending?.killAt,
  *limits(state) {
    const { ending } = state.app;
    if (ending?.killAt === undefined) return;
    yield {
      dueAt: ending.killAt,
      // This takes a walk over the containers, so it is worked out only for a limit that has run out.
      get spanMs() {
        return longestGraceGiven(state) + STOP_OVERDUE_MS;
      },
      renew: (draft, killAt) => draft.patchApp({ ending: { ...ending, killAt } }),
    };
  },
  afterStepBack(draft) {
    const { ending } = draft.app;
    if (!ending) return;
    const overdueMs = Math.max(0, ...Object.values(draft.spec.roles).map(stopMs)) + STOP_OVERDUE_MS;
    if (putBack(draft, ending, { killAt: overdueMs }) === ending) return;
    // A container of an older spec may have longer, which it takes a walk over them all to learn.
    const killAt = Math.max(overdueMs, longestGraceGiven(draft) + STOP_OVERDUE_MS);
    draft.patchApp({ ending: putBack(draft, ending, { killAt }) });
  },
};

/** Gives back all that a stopping run holds, and makes it final once nothing is left. */
export const windDownPass: Pass = { during: 'inactive', run: windDown, timers: [overdueTimer] };

function windDown(draft: Draft): void {
  if (draft.app.rmEnded) {
    for (const container of draft.budgetedRows(containers.live())) {
      endContainer(draft, container, { cause: 'released', message: 'The RM ended the app.' });
    }
  }
  if (draft.app.state !== 'stopping') return;

  for (const role of draft.roles) {
    for (const instance of draft.budgetedRows(instances.requested(role.name))) {
      cancel(draft, instance);
    }
  }
  releaseAll(draft);
  // eslint-disable-next-line no-restricted-properties -- An earlier pass may have left messages open.
  if (draft.full || draft.count(containers.live()) > 0) return;

  const { ending, rmEnded } = draft.app;
  const diagnostics = withKills(draft, draft.app.diagnostics);
  const state = ending?.outcome ?? 'stopped';
  draft.patchApp({
    state,
    diagnostics,
    endedAt: draft.now,
    finishIn: rmEnded ? undefined : draft.version,
  });
  draft.note(state, `The run is over: ${state}. ${diagnostics}`);
}

/**
 * Releases the containers whose turn has come, and moves `killAt` past the end of their grace. The
 * first time that passes, the order of roles is given up. The second time, or if no role was
 * waiting, everything is killed.
 */
function releaseAll(draft: Draft): void {
  const { ending, diagnostics } = draft.app;
  if (!ending) return;
  let { outcome, killAt, killing, unordered } = ending;
  if (killAt !== undefined && killAt <= draft.now && draft.count(containers.live()) > 0) {
    const overdue = 'Containers outlasted their grace and were killed.';
    if (!diagnostics.includes(overdue)) {
      draft.patchApp({ diagnostics: `${diagnostics} ${overdue}` });
      draft.note('overdue', overdue);
    }
    if (outcome === 'stopped') outcome = 'killed';
    if (unordered || draft.count(containers.unreleased()) === 0) killing = true;
    else {
      // Roles that were waiting for their turn have done nothing wrong, and still get their grace.
      if (!killAll(draft, containers.inGrace())) return;
      [unordered, killAt] = [true, undefined];
    }
  }

  if (killing) {
    for (const index of [containers.unreleased(), containers.inGrace()]) killAll(draft, index);
    return draft.patchApp({ ending: { outcome, killing } });
  }

  const overdueAfter = (graceMs: number): number => draft.now + graceMs + STOP_OVERDUE_MS;
  killAt ??= overdueAfter(longestGraceGiven(draft));
  for (const container of draft.budgeted(nextToStop(draft, unordered))) {
    killAt = Math.max(killAt, overdueAfter(release(draft, container, 'the run is ending')));
  }
  draft.patchApp({ ending: { outcome, killAt, unordered } });
}

/** Releases the containers with no grace, and says whether the commit had room for that. */
function killAll(draft: Draft, index: Index<'containers'>): boolean {
  return draft.workThrough(draft.members(index), (container) =>
    release(draft, container, 'the run is ending', 0),
  );
}

/**
 * The containers that may be released now. A role stops only once those that come after it have, as
 * they may need it in order to stop well.
 */
function* nextToStop(state: State, unordered = false): Generator<Container> {
  for (const { name } of state.roles) {
    yield* state.members(containers.inState(name, 'allocated'));
    if (!unordered && stoppingFirst(state, name).length > 0) continue;
    yield* state.members(containers.inState(name, 'starting'));
    yield* state.members(containers.inState(name, 'running'));
  }
}

/** The run's diagnostics, and which of its last containers had to be killed. */
function withKills(state: State, diagnostics: string): string {
  const killed: string[] = [];
  for (const container of state.members(containers.ended(), { reverse: true })) {
    if ((container.endedIn ?? 0) < (state.app.stoppingIn ?? Infinity)) break;
    if (container.killed) killed.unshift(container.instance ?? container.id);
  }
  if (killed.length === 0) return diagnostics;
  const who = killed.length > 1 ? `${killed[0]} and ${killed.length - 1} more` : killed[0];
  return `${diagnostics} ${who} had to be killed at the end of stop.grace.`;
}

/**
 * The longest time to stop of any container in its grace. One released before the stop keeps its
 * own.
 */
function longestGraceGiven(state: State): number {
  let longest = 0;
  for (const container of state.members(containers.inGrace())) {
    longest = Math.max(longest, stopTimeOf(container));
  }
  return longest;
}
