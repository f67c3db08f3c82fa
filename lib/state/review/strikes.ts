// Decides which hosts are to blame for a role's failures, and lets old failures lapse. A strike is
// one failure of a role on a host. More than `failures.perHost` make the host suspect, but the role
// or one instance may be at fault, so only evidence that the work succeeds elsewhere gets it
// barred.
import { isAhead } from '../../base/clock.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { containers, instances, strikes } from '../model/indexes.ts';
import { MIN_PROOF_MS } from '../model/limits.ts';
import { roleOnHost } from '../model/names.ts';
import type { Container, Strikes } from '../model/records.ts';
import { exceededUntil, strikesOn } from '../queries/failures.ts';
import { containerOf } from '../queries/links.ts';
import type { Timer } from './pass.ts';
import { earlier, earliest, putBackRows } from './timers.ts';

/** With more of a role's containers on one host, the host is taken to run the role well. */
const MAX_INSPECTED = 32;

/** The verdict on a host may change when its failures lapse, or a container has run long enough. */
export const strikesTimer: Timer = {
  due: (draft) =>
    earliest(draft.members(strikes.exceeded()), (each) =>
      earlier(each.exceededUntil, each.checkAt),
    ),
  // `judgeStrikes` works out both of those from the failures' times, so only these are put back.
  afterStepBack: (draft) =>
    putBackRows(draft, strikes.exceeded(), ({ times }) =>
      times.some((time) => isAhead(time, draft.now))
        ? { times: times.map((time) => Math.min(time, draft.now)) }
        : {},
    ),
};

/** Weighs the evidence against each suspect host anew, and writes the verdict in its record. */
export function judgeStrikes(draft: Draft): void {
  for (const key of draft.budgeted(draft.keys(strikes.exceeded()))) {
    const role = key.slice(0, key.indexOf(' '));
    // Either is missing once the role has changed its template or been dropped, which clears the host.
    const found = strikesOn(draft, role, draft.must('strikes', key).host);
    const spec = draft.roleSpec(role);
    // Judged by the spec as it is now, so that a user can lift a bar by raising the limit.
    const until = (spec && found && exceededUntil(spec, found.times)) ?? 0;
    const verdict = found &&
      spec &&
      until > draft.now && { exceededUntil: until, ...weigh(draft, role, spec, found) };
    draft.patch('strikes', key, {
      exceededUntil: undefined,
      evidence: undefined,
      checkAt: undefined,
      ...verdict,
    });
  }
}

/**
 * Gives the evidence against a host, if there is any, and when to look again. What clears the host
 * is tried first: the role has succeeded or works there. Then come the two kinds of evidence: an
 * instance that failed only there works elsewhere, or many failed only there while the role works
 * elsewhere.
 */
function weigh(draft: Draft, role: string, spec: RoleSpec, found: Strikes): Partial<Strikes> {
  const { host, times } = found;
  // A container shows that the role works once it has well outlived those that failed.
  const proofMs = Math.max(MIN_PROOF_MS, 2 * found.lifeMs);
  let checkAt: number | undefined;
  const works = (container: Container | undefined): boolean => {
    if (!container?.ready) return false;
    const provenAt = (container.readyAt ?? 0) + proofMs;
    if (provenAt > draft.now) checkAt = Math.min(checkAt ?? Infinity, provenAt);
    return provenAt <= draft.now;
  };

  const onHost = containers.ofRoleOn(role, host);
  if (draft.count(onHost) > MAX_INSPECTED) return {};
  const here = [...draft.members(onHost)];
  const succeededAt = draft.get('hostUses', roleOnHost(role, host))?.succeededAt ?? 0;
  if (succeededAt >= (times[0] ?? 0) - proofMs || here.some(works)) return {};
  // Once there is evidence, only a container on the host itself can change the verdict.
  const guilty = { checkAt };
  if (found.evidence) return { ...guilty, evidence: found.evidence };

  const longest = draft.first(containers.ready(role));
  const succeededOn = draft.first(instances.succeeded(role))?.lastHost;
  // Failures on several hosts at once may be an outage, which a start after its end would not show.
  const lastAt = times.at(-1) ?? 0;
  // The role may have succeeded nowhere, and the record of a host's use may have been forgotten.
  const success = succeededOn ? draft.get('hostUses', roleOnHost(role, succeededOn)) : undefined;
  const meanwhile = works(longest)
    ? (longest?.readyAt ?? 0) <= lastAt
    : (success?.succeededAt ?? Infinity) <= lastAt + proofMs;
  if (found.shared && !meanwhile) return { checkAt };

  // An instance that has failed on another host too says nothing about this one.
  const witnesses = found.instances.flatMap((name) => {
    // One that was flexed away may have been forgotten since.
    const instance = draft.get('instances', name);
    return instance?.failedOn?.join() === host ? { name, ...instance } : [];
  });
  for (const witness of witnesses) {
    const { name, done, lastHost } = witness;
    const container = containerOf(draft, witness);
    const there = container?.host ?? lastHost;
    if (there === host || !(done === 'succeeded' || works(container))) continue;
    const verb = container ? 'works' : 'succeeded';
    return { ...guilty, evidence: `${name} failed only there and ${verb} on ${there}` };
  }

  const crowd = witnesses.length > Math.max(1, Number(spec.failures.perHost));
  if (!crowd || here.some(({ ready }) => ready)) return { checkAt };
  const there = works(longest) ? longest?.host : succeededOn;
  if (there === undefined || there === host) return { checkAt };
  const evidence = `${witnesses.length} instances failed only there, while the role works on ${there}`;
  return { ...guilty, evidence };
}
