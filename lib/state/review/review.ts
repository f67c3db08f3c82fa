import { expireMessages, reachInstances } from '../actions/answers.ts';
import { steerGang } from '../actions/gang.ts';
import { launchWaiting } from '../actions/launch.ts';
import { forgetIfDrained, resize } from '../actions/resize.ts';
import { continueRestart, reviveServices } from '../actions/restart.ts';
import { resetInstances } from '../actions/run.ts';
import type { Draft } from '../model/draft.ts';
import { stopExpecting } from '../queries/peers.ts';
import { updateBlacklist } from './blacklist.ts';
import { replaceHanging } from './hanging.ts';
import { loseContainers } from './lost-hosts.ts';
import { forgiveOutage } from './outages.ts';
import { place } from './placement.ts';
import { followReferences } from './references.ts';
import { advanceRolls, haltFailedRolls } from './rolls.ts';
import { checkSlow } from './slow-workers.ts';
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
