import type { Draft } from './draft.ts';
import type { Container } from './records.ts';

/**
 * Asks the RM to end a live container, and returns the grace given. Its instance keeps it until
 * the RM reports it ended, so that a successor never overlaps it.
 */
export function release(
  draft: Draft,
  container: Container,
  because: string,
  graceMs = graceOf(draft, container),
): number {
  if (container.release && container.release.graceMs <= graceMs) return container.release.graceMs;
  draft.patch('containers', container.id, {
    state: 'releasing',
    ready: undefined,
    restartAt: undefined,
    release: { openedIn: draft.version, graceMs },
  });
  const whose = container.instance ? ` of ${container.instance}` : '';
  draft.note('release', `Releasing ${container.id}${whose}: ${because}.`, container.instance);
  return graceMs;
}

/** For a container that we count as ended, but that the RM may still hold. */
export function releaseEnded(draft: Draft, id: string): void {
  const container = draft.must('containers', id);
  if (container.release) return;
  draft.patch('containers', id, {
    release: { openedIn: draft.version, graceMs: graceOf(draft, container) },
  });
}

function graceOf(draft: Draft, { role, launch }: Container): number {
  if (role === undefined || !launch) return 0;
  return draft.roleSpec(role)?.stop.grace ?? launch.graceMs;
}
