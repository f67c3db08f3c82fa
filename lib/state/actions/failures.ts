// A role's counters, and what a failure costs its instance, its role, its host and the run.
import { isAhead } from '../../base/clock.ts';
import { formatDuration } from '../../spec/schema/units.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { MAX_BACKOFF_MS } from '../model/limits.ts';
import { roleOnHost } from '../model/names.ts';
import type { Failure, Tally } from '../model/records.ts';
import {
  exceededUntil,
  KEPT_FAILURES,
  recentFailures,
  strikesOn,
  tallyOf,
} from '../queries/failures.ts';
import { endRun } from './run.ts';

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

type Strike = Pick<Failure, 'role' | 'instance' | 'short' | 'lifeMs'> & { host: string };

/**
 * Counts a failure against a host. Failures alone do not show that it is to blame: a broken role
 * fails everywhere, and a bad instance wherever it is put. `evidence` is given where the RM itself
 * blames the host.
 */
export function chargeHost(draft: Draft, spec: RoleSpec, strike: Strike, evidence?: string): void {
  const { role, instance, host, short, lifeMs = 0 } = strike;
  const { perHost, window } = spec.failures;
  if (perHost === 'unlimited') return;
  const earlier = strikesOn(draft, role, host);
  const times = [...(earlier?.times ?? []), draft.now]
    .filter((time) => time > draft.now - window && !isAhead(time, draft.now))
    .slice(-(perHost + 1));
  const old = earlier?.times.some((time) => time > draft.now - window) ? earlier : undefined;
  const exceeded = exceededUntil(spec, times);
  const { template, struck } = draft.must('roles', role);
  const between = old && struck && struck.host !== host && struck.at >= (old.times[0] ?? 0);
  draft.patch('roles', role, { struck: { host, at: draft.now } });
  draft.put('strikes', roleOnHost(role, host), {
    ...{ host, template, times },
    shared: between ? true : old?.shared,
    instances: withLast(old?.instances, instance).slice(-times.length),
    lifeMs: Math.max(old?.lifeMs ?? 0, lifeMs),
    exceededUntil: exceeded,
    evidence: exceeded === undefined ? undefined : (evidence ?? old?.evidence),
  });
  const known = draft.get('instances', instance);
  if (!known) return;
  const failedOn = withLast(short ? known.failedOn : [], host).slice(-2);
  draft.patch('instances', instance, { failedOn });
}

function withLast(items: string[] = [], last: string): string[] {
  return [...items.filter((item) => item !== last), last];
}
