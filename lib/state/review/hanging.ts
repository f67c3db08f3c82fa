// Replaces a container that has not been ready for as long as `ready.restartAfter` allows.
import { formatDuration } from '../../spec/schema/units.ts';
import { stopForHang } from '../actions/gang.ts';
import { release } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import { containers } from '../model/indexes.ts';
import { required } from '../model/invariants.ts';
import type { Container } from '../model/records.ts';
import { reasonClause } from '../queries/probe-reasons.ts';
import type { Pass } from './pass.ts';
import { dueRows, limitOnRows } from './timers.ts';

/** Releases each container whose `restartAt` has come. Placement then asks for its successor. */
export const hangingPass: Pass = {
  during: 'active',
  run: replaceHanging,
  timers: [limitOnRows(containers.hanging(), 'restartAt', allowedMs)],
};

function replaceHanging(draft: Draft): void {
  for (const [, container] of dueRows(draft, containers.hanging(), (each) => each.restartAt)) {
    const limit = formatDuration(allowedMs(container));
    const words = `has not been ready for ${limit} (ready.restartAfter)${reasonClause(container)}`;
    // The gang is told first, or it would stop for a plain release and count no failure.
    stopForHang(draft, container, `${container.instance} ${words}.`);
    release(draft, container, `it ${words}`);
  }
}

/** The limit is the one that the container was launched with, whatever the spec says by now. */
function allowedMs({ id, launch }: Container): number {
  return required(launch?.restartAfterMs, id, 'ready.restartAfter');
}
