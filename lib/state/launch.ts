import type { Draft } from './draft.ts';
import { gangMayLaunch } from './gang/members.ts';
import { containers } from './groups.ts';
import { missingPeer } from './peers.ts';
import type { Container, Launch, Role } from './records.ts';
import { release } from './release.ts';
import { currentDemand } from './requests.ts';
import { editionOf } from './roll-view.ts';

/** Launches the role's containers that were waiting for their peers' addresses, or their gang. */
export function launchWaiting(draft: Draft, { name }: Role): void {
  const allocated = containers.inState(name, 'allocated');
  if (draft.count(allocated) === 0) return;
  const shape = currentDemand(draft, name)?.shape ?? '';
  const addressed = containers.shaped(name, shape);
  const current = draft.count(addressed) + draft.count(containers.unaddressed(name, shape));
  const allCurrent = current === draft.count(allocated);
  if (allCurrent && isHeld(draft, name)) return;
  for (const container of draft.budgeted(draft.members(allCurrent ? addressed : allocated))) {
    if (container.shape === shape) launchIfPossible(draft, container);
    else release(draft, container, 'the spec changed before it was launched');
  }
}

export function launchIfPossible(draft: Draft, container: Container): void {
  const { id, role = '', shape, addressPending } = container;
  if (addressPending || shape !== currentDemand(draft, role)?.shape || isHeld(draft, role)) return;
  draft.patch('containers', id, {
    state: 'starting',
    launch: launchOf(draft, role),
    shape: undefined,
  });
  endMove(draft, container);
}

/** Not at the grant, which a gang may give back. */
export function endMove(draft: Draft, { instance = '' }: Container): void {
  draft.patch('instances', instance, { moving: undefined, shuns: undefined });
}

function isHeld(draft: Draft, role: string): boolean {
  return !gangMayLaunch(draft, role) || missingPeer(draft, role) !== undefined;
}

export function launchOf(draft: Draft, role: string): Launch {
  const spec = draft.roleSpec(role);
  return {
    openedIn: draft.version,
    revision: draft.app.revision,
    template: editionOf(draft.must('roles', role)),
    graceMs: spec?.stop.grace ?? 0,
    drainMs: spec?.ports.length ? spec.stop.drain : undefined,
    probed: spec?.ready && true,
    restartAfterMs: spec?.ready?.restartAfter,
  };
}
