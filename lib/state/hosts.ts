import type { HostReport } from '../protocol/rm.ts';
import { formatDuration } from '../spec/schema/units.ts';
import type { Draft } from './draft.ts';
import { endContainer } from './endings.ts';
import { containers, hosts } from './groups.ts';
import { HOST_LOST_AFTER_MS, MAX_HOSTS } from './limits.ts';
import { roleOnHost } from './names.ts';
import { giveUpOn } from './placement.ts';
import type { Size } from './records.ts';
import { releaseEnded } from './release.ts';
import { stampUnlessOvertaken } from './reports.ts';

/** Returns the reason, if the report is refused. */
export function onHost(draft: Draft, report: HostReport, at?: number): string | undefined {
  const { host: name, usable } = report;
  const known = draft.get('hosts', name);
  if (!known && !makeRoom(draft)) return `An app keeps track of at most ${MAX_HOSTS} hosts.`;
  const stamp = stampUnlessOvertaken(draft, at, { at: known?.reportedAt, by: known?.reportedBy });
  if (!stamp) return undefined;

  // A report of a host going down often leaves out the rest.
  const label = (report.label ?? (usable ? undefined : known?.label)) || undefined;
  const rack = report.rack ?? known?.rack;
  const stamped = { reportedAt: stamp.at, reportedBy: stamp.by };
  const same = known?.reported && known.usable === usable && known.label === label;
  if (same) return void draft.patch('hosts', name, { rack, ...stamped });

  const fading = !usable && draft.count(containers.onHost(name)) > 0;
  const lostAt = fading ? (known?.lostAt ?? draft.now + HOST_LOST_AFTER_MS) : undefined;
  draft.put('hosts', name, { usable, reported: true, label, rack, ...stamped, lostAt });
  draft.patchApp({ hostsChangedIn: draft.version });
  if (known && known.usable !== usable) {
    draft.note('host', `${name} is ${usable ? 'usable again' : 'unusable'}.`);
  }
  if (known || !usable) giveUpOn(draft, name);
  return undefined;
}

export function onLimits(draft: Draft, max: Size, at?: number): void {
  const { maxReportedAt, maxReportedBy } = draft.app;
  const stamp = stampUnlessOvertaken(draft, at, { at: maxReportedAt, by: maxReportedBy });
  if (stamp) draft.patchApp({ max, maxReportedAt: stamp.at, maxReportedBy: stamp.by });
}

export function noteGrantOn(draft: Draft, name: string): void {
  const host = draft.get('hosts', name);
  if (!host && makeRoom(draft)) draft.put('hosts', name, { usable: true, reported: false });
  if (host && !host.usable && !host.lostAt) {
    draft.patch('hosts', name, { lostAt: draft.now + HOST_LOST_AFTER_MS });
  }
}

/** Hosts come and go for ever on an elastic cluster, so one that has gone makes way. */
function makeRoom(draft: Draft): boolean {
  if (draft.size('hosts') < MAX_HOSTS) return true;
  for (const name of draft.keys(hosts.unusable())) {
    if (draft.count(containers.onHost(name)) > 0) continue;
    draft.delete('hosts', name);
    for (const role of draft.roles) draft.delete('strikes', roleOnHost(role.name, name));
    return true;
  }
  return false;
}

/** Gives up on containers whose host has been unusable for too long. */
export function loseContainers(draft: Draft): void {
  for (const name of draft.keys(hosts.fading())) {
    if ((draft.must('hosts', name).lostAt ?? 0) > draft.now) return;
    const message = `${name} has been unusable for ${formatDuration(HOST_LOST_AFTER_MS)}.`;
    for (const container of draft.budgeted(draft.members(containers.onHost(name)))) {
      endContainer(draft, container, { cause: 'host-lost', message, lost: true });
      // It may still run, and must be stopped if its host comes back.
      releaseEnded(draft, container.id);
    }
    if (draft.full) return;
    draft.patch('hosts', name, { lostAt: undefined });
  }
}
