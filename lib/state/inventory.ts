// Rebuilding from all that the RM says it has.
import type { InventoryEntry } from '../protocol/rm.ts';
import { askAgain, bind, giveBack, onAllocated, takeAddress } from './allocation.ts';
import type { Draft } from './draft.ts';
import { objectionTo } from './eligibility.ts';
import { endContainer } from './endings.ts';
import { containers, instances } from './groups.ts';
import { match, namedBy, roleOf } from './matching.ts';
import { nameOf, parseRequestId } from './names.ts';
import { markStarted } from './readiness.ts';
import type { Instance } from './records.ts';
import { releaseEnded } from './release.ts';
import { cancel } from './requests.ts';
import type { State } from './state.ts';

/** `asOf` is the last version whose commands the RM had taken when it made the inventory. */
export function onListed(draft: Draft, entry: InventoryEntry, asOf: number): void {
  const known = draft.get('containers', entry.container);
  if (known?.endedIn !== undefined && known.host !== undefined) {
    // It never comes back. But if the RM listed it after we saw it end, it must be stopped.
    if (known.endedIn <= asOf) releaseEnded(draft, known.id);
  } else if (!entry.started || known?.endedIn !== undefined) {
    onAllocated(draft, entry);
  } else if (known) {
    markStarted(draft, takeAddress(draft, known, entry), {
      ports: entry.ports,
      startedAt: draft.now,
    });
  } else {
    adopt(draft, entry);
  }
}

/** Ends what the RM no longer has, and says whether all of that fitted the commit. */
export function endAbsent(draft: Draft, listed: Set<string>, asOf: number): boolean {
  for (const container of draft.budgeted(draft.members(containers.live()))) {
    // One recorded later may simply be newer than the inventory.
    if (listed.has(container.id) || container.recordedIn > asOf) continue;
    endContainer(draft, container, { cause: 'host-lost', message: 'The RM no longer has it.' });
  }
  return !draft.full;
}

/** A running container is worth keeping, so any instance that lacks one may take it. */
function adopt(draft: Draft, entry: InventoryEntry): void {
  const instance = draft.active ? adopter(draft, entry) : undefined;
  if (!instance) {
    const named = namedBy(draft, entry);
    if (named && answers(draft, entry, named)) askAgain(draft, named);
    return giveBack(draft, entry, 'no instance can take it');
  }
  const name = nameOf(instance);
  if (instance.request && !answers(draft, entry, instance)) cancel(draft, instance);
  draft.note('adopted', `${name} took over ${entry.container} from the inventory.`, name);
  markStarted(draft, bind(draft, instance, entry), {});
  draft.patchApp({ adopted: draft.app.adopted + 1 });
}

function adopter(state: State, entry: InventoryEntry): Instance | undefined {
  const named = namedBy(state, entry);
  const role = named?.role ?? roleOf(state, entry)?.name ?? '';
  const spec = state.roleSpec(role);
  if (!spec) return undefined;
  // Ended containers are forgotten in time, but a request of an earlier attempt gives one away.
  const earlier = named && askedIn(state, entry) < (named.vacatedIn ?? 0);
  if (earlier && !answers(state, entry, named)) return undefined;
  // A container that names its request was told which instance it is, and can be no other.
  const candidates = named
    ? [named]
    : [
        state.first(instances.awayFrom(role, entry.host)),
        match(state, entry)?.instance,
        ...(['requested', 'vacant', 'fresh'] as const).map((each) =>
          state.first(instances[each](role)),
        ),
      ];
  return candidates.find(
    (each) =>
      each?.wanted && !each.container && !each.done && !objectionTo(state, spec, each, entry.host),
  );
}

/** Whether the entry names the open request of the instance, which is the one it names, if any. */
function answers(state: State, entry: InventoryEntry, { request }: Instance): boolean {
  return request?.openedIn === askedIn(state, entry);
}

function askedIn(state: State, { request = '' }: InventoryEntry): number {
  return parseRequestId(state.app.run, request)?.openedIn ?? 0;
}
