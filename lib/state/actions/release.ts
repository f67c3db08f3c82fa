// Opens the commands that ask the RM to end containers.
import { GANG_PORT } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { UNKNOWN_GRACE_MS } from '../model/limits.ts';
import { roleIn } from '../model/names.ts';
import type { Container } from '../model/records.ts';
import { letGo } from './addresses.ts';

/**
 * Asks the RM to end a live container, and returns how long that may take. Its instance keeps it until
 * the RM reports it ended, so that a successor never overlaps it.
 */
export function release(
  draft: Draft,
  container: Container,
  because: string,
  graceMs = graceOf(draft, container),
): number {
  const { release: earlier, role, launch } = container;
  const cutsDrain = earlier?.delayMs && !draft.active;
  if (earlier && earlier.graceMs <= graceMs && !cutsDrain) return stopTimeOf(container);
  const ports = Object.keys(container.ports ?? {});
  const serving = container.ready && ports.some((port) => port !== GANG_PORT);
  const spec = role === undefined ? undefined : draft.roleSpec(role);
  const drainMs = spec?.stop.drain ?? launch?.drainMs;
  const delayMs = (serving && draft.active && drainMs) || undefined;
  draft.patch('containers', container.id, {
    state: 'releasing',
    ready: undefined,
    unreadyReason: undefined,
    restartAt: undefined,
    release: { openedIn: draft.version, graceMs, delayMs, signalAt: draft.now + (delayMs ?? 0) },
  });
  letGo(draft, container);
  const whose = container.instance ? ` of ${container.instance}` : '';
  draft.note('release', `Releasing ${container.id}${whose}: ${because}.`, container.instance);
  return graceMs + (delayMs ?? 0);
}

/** Returns how long a container's open release may take: its drain and then its grace. */
export function stopTimeOf({ release }: Container): number {
  return (release?.delayMs ?? 0) + (release?.graceMs ?? 0);
}

/** Releases a container that we count as ended, but that the RM may still hold. */
export function releaseEnded(draft: Draft, id: string): void {
  const container = draft.must('containers', id);
  if (container.release) return;
  draft.patch('containers', id, {
    release: { openedIn: draft.version, graceMs: graceOf(draft, container) },
  });
}

function graceOf(draft: Draft, { role, launch, poses }: Container): number {
  if (poses) return draft.roleSpec(roleIn(poses))?.stop.grace ?? UNKNOWN_GRACE_MS;
  if (role === undefined || !launch) return 0;
  return draft.roleSpec(role)?.stop.grace ?? launch.graceMs;
}
