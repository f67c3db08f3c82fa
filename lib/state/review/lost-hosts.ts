// Gives up the containers of a host that has been unusable for too long.
import { formatDuration } from '../../spec/schema/units.ts';
import { endContainer } from '../actions/endings.ts';
import { releaseEnded } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import { containers, hosts } from '../model/indexes.ts';
import { HOST_LOST_AFTER_MS } from '../model/limits.ts';
import type { Pass, Timer } from './pass.ts';
import { dueRows, limitOnRows } from './timers.ts';

const losses = limitOnRows(hosts.fading(), 'lostAt', () => HOST_LOST_AFTER_MS);

/** An outage gives a host more time only while the run is active. */
const lossTimer: Timer = {
  ...losses,
  queues: (state, roles) => (state.active ? losses.queues(state, roles) : []),
};

/** Ends those containers as lost. A stopping run needs that too, or it would wait for them. */
export const lostHostsPass: Pass = { during: 'unended', run: loseContainers, timers: [lossTimer] };

function loseContainers(draft: Draft): void {
  for (const [name] of dueRows(draft, hosts.fading(), (host) => host.lostAt)) {
    const message = `${name} has been unusable for ${formatDuration(HOST_LOST_AFTER_MS)}.`;
    const done = draft.workThrough(draft.members(containers.onHost(name)), (container) => {
      endContainer(draft, container, { cause: 'host-lost', message, lost: true });
      // It may still run, and must be stopped if its host comes back.
      releaseEnded(draft, container.id);
    });
    // Without `lostAt`, no later review would come back for the containers that are left.
    if (done) draft.patch('hosts', name, { lostAt: undefined });
  }
}
