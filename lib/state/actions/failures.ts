// A role's counters, and what a failure costs its instance, its role, its host and the run.
import { formatDuration } from '../../spec/schema/units.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { MAX_BACKOFF_MS } from '../model/limits.ts';
import type { Failure, Tally } from '../model/records.ts';
import { KEPT_FAILURES, recentFailures, tallyOf } from '../queries/failures.ts';
import { endRun } from './run.ts';
import { chargeHost } from './strikes.ts';

/**
 * Counts a failure against its host and its role, and ends the run if it is one too many. `spent`
 * is why it fails the app even if the role's own limits allow it.
 */
export function charge(draft: Draft, failure: Failure, spent?: string): void {
  const { role, instance, host, short, story, blame } = failure;
  const spec = draft.roleSpec(role);
  if (!spec) return;
  const fatal = fatalityOf(draft, failure, spec) ?? spent;
  // A bad update must not send its instances from host to host, away from their peers and their data.
  if (host !== undefined && blame !== 'update') chargeHost(draft, spec, { ...failure, host });
  if (short) count(draft, role, 'startFailed');
  if (!blame) chargeRole(draft, role);
  // A gang that an update has broken is tried again whole, so none of its members may be left out.
  const final = spec.restart === 'never' && !(blame && draft.spec.gang?.roles.includes(role));
  if (final && draft.active && draft.get('instances', instance)?.wanted) {
    draft.patch('instances', instance, { done: 'failed' });
  }
  if (fatal) endRun(draft, 'failed', `${fatal} ${story}`);
}

/** Why one more failure, not yet charged, fails the app. */
export function fatalityOf(
  draft: Draft,
  { role, blame }: Failure,
  spec: RoleSpec,
): string | undefined {
  if (blame) return undefined;
  if (spec.restart === 'never') return `Role ${role} has restart: never, and`;
  const { limit, window } = spec.failures;
  const failures = recentFailures(draft, role, draft.now) + 1;
  if (limit === 'unlimited' || failures <= limit) return undefined;
  return `Role ${role} failed ${failures} times in ${formatDuration(window)}, over its failures.limit of ${limit}. Last,`;
}

/** The first short life is replaced at once. */
export function backoffAfter(spec: RoleSpec | undefined, shortLives: number): number {
  if (!spec || shortLives < 2) return 0;
  const { backoff } = spec.failures;
  return Math.min(backoff * 2 ** Math.min(shortLives - 2, 30), Math.max(backoff, MAX_BACKOFF_MS));
}

/** Adds one to a counter of the role, and returns the new value. */
export function count(draft: Draft, role: string, counter: keyof Tally): number {
  const tally = tallyOf(draft, role);
  draft.put('tallies', role, { ...tally, [counter]: tally[counter] + 1 });
  return tally[counter] + 1;
}

/** Records the time of a failure that counts against the role's `failures.limit`. */
function chargeRole(draft: Draft, role: string): void {
  const number = count(draft, role, 'charged');
  // Functions' clocks differ a little, and `recentFailures` needs the times in order.
  const previous = draft.get('failures', `${role} ${number - 1}`) ?? 0;
  draft.put('failures', `${role} ${number}`, Math.max(previous, draft.now));
  draft.delete('failures', `${role} ${number - KEPT_FAILURES}`);
}
