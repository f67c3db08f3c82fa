// Ends the wait of launches for a peer that is down. Its last address then stands for it.
import type { Draft } from '../model/draft.ts';
import { instances } from '../model/indexes.ts';
import { PEER_PATIENCE_MS } from '../model/limits.ts';
import { nameOf } from '../model/names.ts';
import type { Pass } from './pass.ts';
import { limitOnRows } from './timers.ts';

export const expectedPeersPass: Pass = {
  during: 'active',
  run: stopExpecting,
  timers: [limitOnRows(instances.expected(), 'expectedUntil', () => PEER_PATIENCE_MS)],
};

function stopExpecting(draft: Draft): void {
  for (const instance of draft.budgeted(draft.members(instances.expected()))) {
    if ((instance.expectedUntil ?? 0) > draft.now) return;
    draft.patch('instances', nameOf(instance), { expectedUntil: undefined });
  }
}
