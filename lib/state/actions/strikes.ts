// A role's failures on each host, and whether they show that the host is to blame. Failures alone do
// not: a broken role fails everywhere, and a bad instance wherever it is put.
import { isAhead } from '../../base/clock.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { roleOnHost } from '../model/names.ts';
import type { Failure } from '../model/records.ts';
import { exceededUntil, strikesOn } from '../queries/failures.ts';

type Strike = Pick<Failure, 'role' | 'instance' | 'short' | 'lifeMs'> & { host: string };

/** Counts a failure against a host. `evidence` is given where the RM itself blames the host. */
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
