// A launch that refers to a peer which is down waits a while for that peer's next container, as its
// address may change. This ends the wait.
import type { Draft } from '../model/draft.ts';
import { instances } from '../model/indexes.ts';
import { PEER_PATIENCE_MS } from '../model/limits.ts';
import type { Pass } from './pass.ts';
import { dueRows, limitOnRows } from './timers.ts';

/** Lets the last addresses of instances that have stayed down stand for them. */
export const expectedPeersPass: Pass = {
  during: 'active',
  run: stopExpecting,
  timers: [limitOnRows(instances.expected(), 'expectedUntil', () => PEER_PATIENCE_MS)],
};

function stopExpecting(draft: Draft): void {
  for (const [name] of dueRows(draft, instances.expected(), (each) => each.expectedUntil)) {
    draft.patch('instances', name, { expectedUntil: undefined });
  }
}
