// Launches granted containers, once their gang and their peers' addresses allow it.
import type { Draft } from '../model/draft.ts';
import { containers } from '../model/indexes.ts';
import { asBound } from '../model/invariants.ts';
import { nameOf } from '../model/names.ts';
import type { Container, Launch, Role } from '../model/records.ts';
import { currentRequestHash, demandFor } from '../queries/demand.ts';
import { fallbackOf, templateAt } from '../queries/fallback.ts';
import { gangMayLaunch } from '../queries/gang/members.ts';
import { instanceOf } from '../queries/links.ts';
import { missingPeer, peersOf } from '../queries/peers.ts';
import { overflowIn } from '../queries/references/lengths.ts';
import { launchHashOf } from '../queries/template.ts';
import { handOut } from './addresses.ts';
import { accountForData } from './data.ts';
import { release } from './release.ts';

/** Launches the role's containers that were waiting for their peers' addresses, or their gang. */
export function launchWaiting(draft: Draft, { name }: Role): void {
  callOffOverflowing(draft, name);
  const allocated = containers.inState(name, 'allocated');
  if (draft.count(allocated) === 0) return;
  const hash = currentRequestHash(draft, name);
  const addressed = containers.withRequestHash(name, hash);
  const current = draft.count(addressed) + draft.count(containers.unaddressed(name, hash));
  const allCurrent = current === draft.count(allocated) && fallbackOf(draft, name) === undefined;
  if (allCurrent && (!gangMayLaunch(draft, name) || missingPeer(draft, name))) return;
  if (allCurrent && overflowIn(draft, name)) return;
  for (const container of draft.budgetedRows(allCurrent ? addressed : allocated)) {
    const demand = demandFor(draft, instanceOf(draft, container));
    if (container.shape === demand?.requestHash) launchIfPossible(draft, container);
    else release(draft, container, 'the spec changed before it was launched');
  }
}

/** A launch with no record of its addresses is filled in from the present ones, however long. */
function callOffOverflowing(draft: Draft, role: string): void {
  for (const container of draft.budgetedRows(containers.inState(role, 'starting'))) {
    const { launch } = container;
    const spec = launch && !launch.handout && draft.get('specs', String(launch.revision));
    const overflow = spec && overflowIn(draft, role, spec);
    if (!overflow) return;
    release(draft, container, overflow.words);
  }
}

/** Opens the launch of a granted container, unless it must wait. The review then tries again. */
export function launchIfPossible(draft: Draft, container: Container): void {
  const { id, role, host, shape, addressPending } = asBound(container);
  const instance = instanceOf(draft, container);
  const demand = demandFor(draft, instance);
  if (addressPending || !demand || shape !== demand.requestHash) return;
  if (!gangMayLaunch(draft, role) || missingPeer(draft, role, demand.app)) return;
  if (overflowIn(draft, role, demand.app)) return;
  if (draft.count(containers.posingAs(nameOf(instance))) > 0) return;
  const launch = {
    ...launchOf(draft, role, demand.revision),
    handout: handOut(draft, role, peersOf(demand.app, role)),
    dataHost: accountForData(draft, instance, demand, host),
  };
  draft.patch('containers', id, { state: 'starting', launch, shape: undefined });
  arrive(draft, container);
}

/**
 * Ends what held for an instance between two launches. A grant is too early: a gang may give it
 * back.
 */
export function arrive(draft: Draft, container: Container): void {
  const { instance, host } = asBound(container);
  if (draft.must('instances', instance).leaving === host) {
    draft.noteOn('restart', instance, `stays on ${host}, as no other host can take it`);
  }
  const over = { moving: undefined, leaving: undefined, shuns: undefined, behind: undefined };
  draft.patch('instances', instance, over);
}

/** Returns the record of a launch of the role on a revision, without its addresses and data. */
export function launchOf(draft: Draft, name: string, revision = draft.app.revision): Launch {
  const role = draft.must('roles', name);
  const spec = draft.roleSpec(name) && draft.must('specs', String(revision)).roles[name];
  const old = revision !== draft.app.revision && templateAt(draft, name, revision);
  return {
    openedIn: draft.version,
    revision,
    template: launchHashOf(old ? { ...role, template: old } : role),
    graceMs: spec?.stop.grace ?? 0,
    drainMs: spec?.ports.length ? spec.stop.drain : undefined,
    probed: spec?.ready && true,
    restartAfterMs: spec?.ready?.restartAfter,
  };
}
