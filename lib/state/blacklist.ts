import type { RoleSpec } from '../spec/spec.ts';
import type { Draft } from './draft.ts';
import { hosts, strikes } from './groups.ts';
import { roleOnHost } from './names.ts';
import { giveUpOn } from './placement.ts';
import type { State } from './state.ts';

export function chargeHost(draft: Draft, role: string, spec: RoleSpec, host: string): void {
  const { perHost, window } = spec.failures;
  if (perHost === 'unlimited') return;
  const key = roleOnHost(role, host);
  const times = [...(draft.get('strikes', key)?.times ?? []), draft.now]
    .filter((time) => time > draft.now - window)
    .slice(-(perHost + 1));
  draft.put('strikes', key, { host, times, exceededUntil: exceededUntil(spec, times) });
}

function exceededUntil(spec: RoleSpec | undefined, times: number[]): number | undefined {
  if (!spec || spec.failures.perHost === 'unlimited') return undefined;
  const oneTooMany = times.at(-(spec.failures.perHost + 1));
  return oneTooMany === undefined ? undefined : oneTooMany + spec.failures.window;
}

/** A host that is over the limit of any one role is barred for all. */
export function updateBlacklist(draft: Draft): void {
  // Judged by the spec as it is now, so that a user can lift a bar by raising the limit.
  for (const key of draft.budgeted(draft.keys(strikes.exceeded()))) {
    const spec = draft.roleSpec(key.slice(0, key.indexOf(' ')));
    const until = exceededUntil(spec, draft.must('strikes', key).times) ?? 0;
    draft.patch('strikes', key, { exceededUntil: until > draft.now ? until : undefined });
  }

  const barred = hostsToBar(draft);
  const changed = { blacklistIn: draft.version, noticeIn: draft.version };
  for (const [host] of draft.budgeted(draft.rows('blacklist'))) {
    if (barred.has(host)) continue;
    draft.delete('blacklist', host);
    draft.patchApp({ ...changed, hostsChangedIn: draft.version });
    draft.note(
      'blacklist',
      `${host} is off the blacklist: it is no longer over failures.perHost, or it is needed.`,
    );
  }
  for (const host of draft.budgeted(barred)) {
    if (draft.get('blacklist', host)) continue;
    draft.put('blacklist', host, true);
    draft.patchApp(changed);
    draft.note('blacklist', `${host} is blacklisted: a role has exceeded failures.perHost on it.`);
    giveUpOn(draft, host);
  }
}

/** Those over a limit, but never the last usable host, nor the last with a label that a role needs. */
function hostsToBar(state: State): Set<string> {
  const over = [...state.members(strikes.exceeded())].map(({ host }) => host);
  const barred = new Set<string>();
  if (over.length === 0) return barred;

  let usable = state.count(hosts.usable());
  const labelled = new Map<string | undefined, number>();
  for (const { placement } of Object.values(state.spec.roles)) {
    if (placement.label)
      labelled.set(placement.label, state.count(hosts.labelled(placement.label)));
  }
  // Those barred already go first, so that the list does not flip between equally bad hosts.
  for (const name of new Set([...over.filter((host) => state.get('blacklist', host)), ...over])) {
    const host = state.get('hosts', name);
    if (host?.usable) {
      const withLabel = labelled.get(host.label) ?? Infinity;
      if (usable === 1 || withLabel === 1) continue;
      usable -= 1;
      labelled.set(host.label, withLabel - 1);
    }
    barred.add(name);
  }
  return barred;
}
