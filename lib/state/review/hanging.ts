// Replaces a container that has not been ready for as long as `ready.restartAfter` allows.
import { formatDuration } from '../../spec/schema/units.ts';
import { stopForHang } from '../actions/gang.ts';
import { release } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import { containers } from '../model/indexes.ts';
import { reasonClause } from '../queries/probe-reasons.ts';
import type { Pass } from './pass.ts';
import { limitOnRows } from './timers.ts';

export const hangingPass: Pass = {
  during: 'active',
  run: replaceHanging,
  timers: [
    limitOnRows(containers.hanging(), 'restartAt', ({ launch }) => launch?.restartAfterMs ?? 0),
  ],
};

function replaceHanging(draft: Draft): void {
  for (const container of draft.budgeted(draft.members(containers.hanging()))) {
    if ((container.restartAt ?? 0) > draft.now) return;
    const limit = formatDuration(container.launch?.restartAfterMs ?? 0);
    const words = `has not been ready for ${limit} (ready.restartAfter)${reasonClause(container)}`;
    stopForHang(draft, container, `${container.instance} ${words}.`);
    release(draft, container, `it ${words}`);
  }
}
