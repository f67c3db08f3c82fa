// Puts timers right when the clock has stepped, since the state holds dates. After a step back, a
// timer that lies too far ahead starts again. A step forward is an outage to the time limits of
// `outages.ts`, and the other timers that must not fire early are carried over it. Each timer of
// `passes.ts` says how. Nothing is kept between commits, so the work may be repeated or cut short.
import { isAhead } from '../../base/clock.ts';
import type { Draft } from '../model/draft.ts';
import { containers, hostUses } from '../model/indexes.ts';
import type { Step } from '../model/step.ts';
import { tallyOf } from '../queries/failures.ts';
import { nameLastTimer } from './markers.ts';
import { PASSES } from './passes.ts';
import { putBack, putBackRows, specified } from './timers.ts';

const TIMERS = PASSES.flatMap((pass) => pass.timers);

/** A tick for an app whose timer marker was written ahead. A new marker takes that one's place. */
export const renewTimer: Step<void> = (draft) => {
  if (draft.exists) draft.delete('markers', 'timer');
  else if (draft.get('markers', 'timer')) nameLastTimer(draft);
  return { result: undefined };
};

/**
 * Sets the timers again if the draft's facts allow for a step of the clock. It has to come before
 * the draft's step, which would mix new times with those that show what has happened.
 */
export function followClock(draft: Draft): void {
  const { confirmed, leap } = draft.facts;
  if (!(confirmed || leap) || !draft.exists || draft.app.endedAt !== undefined) return;
  const { writes } = draft;
  if (leap) for (const timer of TIMERS) timer.afterLeap?.(draft, leap);
  if (confirmed) {
    for (const timer of TIMERS) timer.afterStepBack(draft);
    putBackPastEvents(draft);
  }
  if (draft.writes === writes) return;
  const text = 'The clock has stepped, so the timers that were running are set again.';
  draft.actFor(undefined, () => draft.note('clock', text));
}

/** Puts back the dates that steps record and that are no pass's timer. */
function putBackPastEvents(draft: Draft): void {
  putBackRows(draft, hostUses.all(), (use) =>
    putBack(draft, use, { lastUsedAt: 0, succeededAt: 0 }),
  );
  for (const [{ name }] of specified(draft)) {
    putBackRows(draft, containers.ready(name), (each) => putBack(draft, each, { readyAt: 0 }));
    putBackFailures(draft, name);
  }
}

/** Each failure is dated no earlier than the last, so none would leave the window otherwise. */
function putBackFailures(draft: Draft, role: string): void {
  // Only the latest failures are kept, and the search ends at the first that is gone.
  const timeOf = (number: number): number => draft.get('failures', `${role} ${number}`) ?? 0;
  const ahead: number[] = [];
  let last = tallyOf(draft, role).charged;
  while (isAhead(timeOf(last), draft.now)) ahead.push(last--);
  // The oldest go first, so that the newest still shows the step if the commit fills up.
  for (const number of draft.budgeted(ahead.reverse())) {
    draft.put('failures', `${role} ${number}`, Math.max(draft.now, timeOf(last)));
  }
}
