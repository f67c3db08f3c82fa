// Gives up the containers of a host that has been unusable for too long.
import { formatDuration } from '../../spec/schema/units.ts';
import { endContainer } from '../actions/endings.ts';
import { releaseEnded } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import { containers, hosts } from '../model/indexes.ts';
import { HOST_LOST_AFTER_MS } from '../model/limits.ts';

/** Gives up on containers whose host has been unusable for too long. */
export function loseContainers(draft: Draft): void {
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
