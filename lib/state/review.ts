import { expireMessages, reachInstances } from './answers.ts';
import { updateBlacklist } from './blacklist.ts';
import type { Draft } from './draft.ts';
import { steerGang } from './gang/generations.ts';
import { loseContainers } from './hosts.ts';
import { launchWaiting } from './launch.ts';
import { forgiveOutage } from './outages.ts';
import { stopExpecting } from './peers.ts';
import { place } from './placement.ts';
import { replaceHanging } from './readiness.ts';
import { followReferences } from './references/follow.ts';
import { forgetIfDrained, resize } from './resize.ts';
import { continueRestart, reviveServices } from './restart.ts';
import { advanceRolls, haltFailedRolls } from './roll.ts';
import { resetInstances } from './run.ts';
import { checkSlow } from './slow/check.ts';
import { tidy } from './tidy.ts';
import { judge } from './verdict.ts';
import { windDown } from './wind-down.ts';

/**
 * Moves the app towards its spec. It looks only at the state and the time, never at what has just
 * happened, so whatever does not fit this commit is found again by the next review.
 */
export function review(draft: Draft): void {
  // It also does what was due anyway, so none of it is put down to the caller.
  draft.actFor(undefined, () => moveOn(draft));
}

function moveOn(draft: Draft): void {
  if (!draft.exists || !resetInstances(draft)) return;
  // Before anything that acts on a time limit.
  forgiveOutage(draft);
  if (draft.active) haltFailedRolls(draft);
  for (const role of draft.roles) resize(draft, role);
  if (draft.app.endedAt === undefined) loseContainers(draft);
  // Before the wind-down, so that a run is never final with a message pending.
  reachInstances(draft);
  expireMessages(draft);
  if (draft.active) {
    stopExpecting(draft);
    // Whatever takes an instance down comes before the verdict, which starts the health clock.
    replaceHanging(draft);
    for (const role of draft.roles) {
      continueRestart(draft, role);
      reviveServices(draft, role);
      checkSlow(draft, role);
    }
    replaceInTurn(draft);
    steerGang(draft);
  }
  // A roll takes one member down and the gang the rest, which the roll has yet to see.
  if (draft.active && draft.spec.gang) replaceInTurn(draft);
  if (draft.active) judge(draft);
  if (draft.active) {
    for (const role of draft.roles) launchWaiting(draft, role);
    updateBlacklist(draft);
    for (const role of draft.roles) place(draft, role);
  } else {
    windDown(draft);
  }
  for (const role of draft.roles) forgetIfDrained(draft, role);
  tidy(draft);
}

/**
 * Rolls and restarts for references share a role's batch, so each has to see what the other took
 * down. Rolls go first, as their new containers get the present addresses anyway.
 */
function replaceInTurn(draft: Draft): void {
  for (let writes = -1; writes < draft.writes;) {
    advanceRolls(draft);
    writes = draft.writes;
    for (const role of draft.roles) followReferences(draft, role);
  }
}
