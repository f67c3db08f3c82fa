// The guard rails that every policy shares: why a worker that was found slow is left alone.
import type { Rail } from '../../../protocol/api.ts';
import { formatDuration } from '../../../spec/schema/units.ts';
import type { RoleSpec, SlowSpec } from '../../../spec/spec.ts';
import type { Subject, Survey } from './survey.ts';

/** A replacement is a gamble, so it must promise, and then show, this many times the speed. */
export const WORTHWHILE = 1.2;

/** Windows for a role to settle after a replacement, before it is judged again. */
const COOLDOWN_WINDOWS = 2;

/** Replacements of an instance that still makes progress. A third host would be no different. */
const MAX_MOVES = 2;

/** What a restart is taken to lose of a worker that does not report what it has `saved`. */
const UNSAVED_WINDOWS = 5;

/** What one check knows of its role. */
export interface Scene {
  spec: RoleSpec;
  subjects: Subject[];
  unproven: Survey['unproven'];
  desired: number;
  /** How many some policy has found in this window, or are half way to a stall. */
  flagged: number;
  /** The median rate. NaN if nobody has one. */
  usual: number;
  ganged: boolean;
  /** Every member stands still, as they do when one of them hangs. */
  gangStalled: boolean;
  sinceActionMs: number;
}

/** The rail that keeps a slow worker from being replaced, and why. */
export interface Withheld {
  rail: Rail;
  why: string;
}

/** Returns whether a worker has stood still for `slow.stallAfter`. */
export function isHung({ metrics }: Subject, { stallAfter }: SlowSpec): boolean {
  return metrics.stillMs >= stallAfter;
}

/** Returns a worker's rate as a share of the median. */
export function shareOf({ metrics }: Subject, usual: number): number | undefined {
  return metrics.rate === undefined ? undefined : metrics.rate / usual;
}

/** Returns the first rail that forbids replacing the worker, if any does. */
export function railAgainst(subject: Subject, scene: Scene): Withheld | undefined {
  const { slow: settings, placement } = scene.spec;
  const { kills = 0, moves = 0, share: before, skewed } = subject.instance.slow ?? {};
  const { flagged, desired } = scene;
  const hung = isHung(subject, settings);

  if (flagged > Math.max(1, desired / 4) && !(hung && scene.gangStalled)) {
    const why = `${flagged} of ${desired} are flagged, so the cause is likely one that they share.`;
    return { rail: 'widespread', why };
  }
  if (kills + 1 >= settings.maxAttempts) {
    const why = `It is on the last of its ${settings.maxAttempts} attempts (slow.maxAttempts).`;
    return { rail: 'last-attempt', why };
  }
  if (!hung) {
    if (placement.policy === 'strict') {
      return { rail: 'strict', why: 'Its strict placement would bring it back to the same host.' };
    }
    const share = shareOf(subject, scene.usual) ?? 0;
    if (skewed || moves >= MAX_MOVES || share < WORTHWHILE * (before ?? 0)) {
      const why = 'Replacing it has not helped, so its share of the work is likely harder.';
      return { rail: 'skew', why };
    }
    const loss = lossOf(subject, scene);
    if (loss) return { rail: 'no-gain', why: loss };
  }
  const cooldown = COOLDOWN_WINDOWS * settings.window;
  if (scene.sinceActionMs >= cooldown) return undefined;
  const why = `The role has had a replacement in the last ${formatDuration(cooldown)}.`;
  return { rail: 'cooldown', why };
}

/** Says so if a restart would not end the work sooner. A gang's restart sets every member back. */
function lossOf(subject: Subject, scene: Scene): string | undefined {
  const { spec, subjects, unproven, usual, ganged } = scene;
  const { units, total, rate } = subject.metrics;
  if (total === undefined || !rate) return undefined;
  const { window, warmup } = spec.slow;
  const toRedo = (ganged ? subjects : [subject]).reduce((most, { metrics, container }) => {
    const guess = Math.max(0, metrics.units - (UNSAVED_WINDOWS * window * rate) / 1000);
    return Math.max(most, (metrics.total ?? 0) - (container.progress?.saved ?? guess));
  }, 0);
  const [staying, leaving] = [(1000 * (total - units)) / rate, warmup + (1000 * toRedo) / usual];
  const needs = `It needs ${seconds(staying)} more`;
  if (staying <= WORTHWHILE * leaving) {
    return `${needs}, and a replacement would need ${seconds(leaving)}.`;
  }
  for (const [{ slow }, { id, instance, progress, pace }] of unproven) {
    const left = (progress?.total ?? 0) - (progress?.units ?? 0);
    const theirs = (1000 * left) / (pace?.rate ?? usual * (slow?.share ?? 1));
    if (id === subject.container.id || staying > WORTHWHILE * theirs) continue;
    return `${needs}, and the role waits ${seconds(theirs)} for ${instance}, which a replacement has not sped up so far.`;
  }
  return undefined;
}

function seconds(ms: number): string {
  return `${Math.round(ms / 1000)} s`;
}
