// Gives up the containers of a host that has been unusable for too long.
import { formatDuration } from '../../spec/schema/units.ts';
import { endContainer } from '../actions/endings.ts';
import { releaseEnded } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import { containers, hosts } from '../model/indexes.ts';
import { HOST_LOST_AFTER_MS } from '../model/limits.ts';
import type { Pass } from './pass.ts';
import { limitOnRows } from './timers.ts';

const lossTimer = limitOnRows(hosts.fading(), 'lostAt', () => HOST_LOST_AFTER_MS);

export const lostHostsPass: Pass = {
  during: 'unended',
  run: loseContainers,
  // An outage gives a host more time only while the run is active.
  timers: [
    {
      ...lossTimer,
      queues: (state, roles) => (state.active ? lossTimer.queues(state, roles) : []),
    },
  ],
};

function loseContainers(draft: Draft): void {
  for (const name of draft.keys(hosts.fading())) {
    if ((draft.must('hosts', name).lostAt ?? 0) > draft.now) return;
    const message = `${name} has been unusable for ${formatDuration(HOST_LOST_AFTER_MS)}.`;
    for (const container of draft.budgeted(draft.members(containers.onHost(name)))) {
      endContainer(draft, container, { cause: 'host-lost', message, lost: true });
      // It may still run, and must be stopped if its host comes back.
      releaseEnded(draft, container.id);
    }
    if (draft.full) return;
    draft.patch('hosts', name, { lostAt: undefined });
  }
}
