import type { RoleSpec } from '../spec/spec.ts';
import type { Draft } from './draft.ts';
import { hosts, instances, strikes } from './groups.ts';
import { nameOf, roleOnHost } from './names.ts';
import { giveUpOn } from './placement.ts';
import type { State } from './state.ts';

export function chargeHost(draft: Draft, role: string, spec: RoleSpec, host: string): void {
  const { perHost, window } = spec.failures;
  if (perHost === 'unlimited') return;
  const key = roleOnHost(role, host);
  const times = [...timesOf(draft, role, host), draft.now]
    .filter((time) => time > draft.now - window)
    .slice(-(perHost + 1));
  const { template } = draft.must('roles', role);
  draft.put('strikes', key, { host, template, times, exceededUntil: exceededUntil(spec, times) });
}

function timesOf(state: State, role: string, host: string): number[] {
  const { template, times = [] } = state.get('strikes', roleOnHost(role, host)) ?? {};
  return template === state.get('roles', role)?.template ? times : [];
}

function exceededUntil(spec: RoleSpec | undefined, times: number[]): number | undefined {
  if (!spec || spec.failures.perHost === 'unlimited') return undefined;
  const oneTooMany = times.at(-(spec.failures.perHost + 1));
  return oneTooMany === undefined ? undefined : oneTooMany + spec.failures.window;
}

/** A host that is over the limit of any one role, or that an instance shuns, is barred for all. */
export function updateBlacklist(draft: Draft): void {
  // Judged by the spec as it is now, so that a user can lift a bar by raising the limit.
  for (const key of draft.budgeted(draft.keys(strikes.exceeded()))) {
    const [role = '', host = ''] = key.split(' ');
    const until = exceededUntil(draft.roleSpec(role), timesOf(draft, role, host)) ?? 0;
    draft.patch('strikes', key, { exceededUntil: until > draft.now ? until : undefined });
  }

  for (const instance of draft.budgeted(draft.members(instances.shunning()))) {
    if ((instance.shuns?.until ?? 0) > draft.now) break;
    draft.patch('instances', nameOf(instance), { shuns: undefined });
  }

  const barred = hostsToBar(draft);
  const changed = { blacklistIn: draft.version, noticeIn: draft.version };
  for (const [host] of draft.budgeted(draft.rows('blacklist'))) {
    if (barred.has(host)) continue;
    draft.delete('blacklist', host);
    draft.patchApp({ ...changed, hostsChangedIn: draft.version });
    draft.note('blacklist', `${host} is off the blacklist: its cause has passed, or it is needed.`);
  }
  for (const [host, because] of draft.budgeted(barred)) {
    if (draft.get('blacklist', host)) continue;
    draft.put('blacklist', host, true);
    draft.patchApp(changed);
    draft.note('blacklist', `${host} is blacklisted: ${because}.`);
    giveUpOn(draft, host);
  }
}

/** With the reason for each. Never the last usable host, nor the last with a label that a role needs. */
function hostsToBar(state: State): Map<string, string> {
  const reasons = new Map<string, string>();
  for (const { host } of state.members(strikes.exceeded())) {
    reasons.set(host, 'a role has exceeded failures.perHost on it');
  }
  for (const instance of state.members(instances.shunning())) {
    const { host = '' } = instance.shuns ?? {};
    if (!reasons.has(host)) reasons.set(host, `${nameOf(instance)} was slow on it, and is moving`);
  }
  const over = [...reasons.keys()];
  const barred = new Map<string, string>();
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
    barred.set(name, reasons.get(name) ?? '');
  }
  return barred;
}
