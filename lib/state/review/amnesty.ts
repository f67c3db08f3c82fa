// An amnesty lifts the blacklist for a spell, when a request has stayed unmet. Only the RM knows
// whether the hosts that are left can meet it: they may be full or tainted, or lack its GPUs. The
// spell is the way to find out.
import { formatDuration } from '../../spec/schema/units.ts';
import type { Draft } from '../model/draft.ts';
import { instances } from '../model/indexes.ts';
import { AMNESTY_AFTER_MS, AMNESTY_MS, MAX_AMNESTY_GAP_MS } from '../model/limits.ts';
import { nameOf } from '../model/names.ts';
import type { Amnesty, Instance } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { gangWith } from '../queries/gang/members.ts';
import type { Timer } from './pass.ts';
import { putBack, putBackRows } from './timers.ts';

/** The start and the end of a spell, which count from when requests were first unmet. */
export const amnestyTimer: Timer = {
  due: amnestyDue,
  afterStepBack(draft) {
    const { amnesty } = draft.app;
    if (amnesty) {
      const spell = putBack(draft, amnesty.spell, { until: AMNESTY_MS, forAt: 0 });
      const fitted = putBack(draft, amnesty, { barredAt: 0 });
      draft.patchApp({ amnesty: spell === amnesty.spell ? fitted : { ...fitted, spell } });
    }
    putBackRows(draft, instances.unmet(), (instance) => putBack(draft, instance, { unmetAt: 0 }));
  },
};

/** Begins and ends spells, and says whether one is on. `needed` is whether any host is to be barred. */
export function grantAmnesty(draft: Draft, needed: boolean): boolean {
  if (!needed && !draft.app.amnesty) return false;
  const amnesty = needed ? nextAmnesty(draft) : undefined;
  draft.patchApp({ amnesty });
  return amnesty?.spell !== undefined;
}

/** The record as it should be now. A spell ends once its requests are met, or at its time limit. */
function nextAmnesty(draft: Draft): Amnesty {
  const { now } = draft;
  const amnesty = draft.app.amnesty ?? { barredAt: now, tries: 0 };
  const { barredAt, tries, spell } = amnesty;
  const oldest = longestUnmet(draft);
  if (spell) {
    const met = (oldest?.unmetAt ?? Infinity) > spell.forAt;
    // A spell that met its requests counts too, as they may only have gone to fail on a bad host.
    return met || spell.until <= now ? { barredAt: now, tries: tries + 1 } : amnesty;
  }
  if (!oldest || (amnestyDue(draft) ?? Infinity) > now) return amnesty;
  const text = `The blacklist is lifted for up to ${formatDuration(AMNESTY_MS)}, as ${nameOf(oldest)} has found no room on the other hosts.`;
  draft.note('blacklist', text, nameOf(oldest));
  const rested = now - barredAt > MAX_AMNESTY_GAP_MS + AMNESTY_AFTER_MS;
  return {
    barredAt,
    tries: rested ? 0 : tries,
    spell: { until: now + AMNESTY_MS, forAt: now - AMNESTY_AFTER_MS },
  };
}

/**
 * The instance that has waited longest for a container. Members of a gang do not count while it
 * waits for a slow member's new host, as that wait has a limit of its own.
 */
function longestUnmet(state: State): Instance | undefined {
  const ganged = ({ role }: Instance): boolean => gangWith(state, role) !== undefined;
  const patient = [...state.members(instances.shunning())].some(ganged);
  for (const instance of state.members(instances.unmet())) {
    if (!patient || !ganged(instance)) return instance;
  }
  return undefined;
}

/** When the present spell ends, or the next begins. Spells come ever less often while they go on. */
function amnestyDue(state: State): number | undefined {
  const { amnesty } = state.app;
  if (!amnesty || amnesty.spell) return amnesty?.spell?.until;
  const unmetAt = longestUnmet(state)?.unmetAt;
  const gap = Math.min(AMNESTY_AFTER_MS * 2 ** amnesty.tries, MAX_AMNESTY_GAP_MS);
  return unmetAt && Math.max(unmetAt + AMNESTY_AFTER_MS, amnesty.barredAt + gap);
}
