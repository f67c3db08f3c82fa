import type { HistoryEntry, InstanceView, RoleStatus, Status } from '../../lib/protocol/api.ts';

export const NOW = Date.now();

export function role(fields: Partial<RoleStatus> = {}): RoleStatus {
  return {
    ...{ desired: 2, waiting: 0, requested: 0, starting: 0, running: 2, ready: 2, releasing: 0 },
    ...{ succeeded: 0, outdated: 0, started: 2, completed: 0, failed: 0, startFailed: 0 },
    ...{ recentFailures: 0, preempted: 0, lost: 0, lastFailure: null, why: null, waits: [] },
    verdicts: [],
    ...fields,
  };
}

export function status(fields: Partial<Status> = {}): Status {
  return {
    ...{ name: 'shop', cluster: 'default', run: 'r1', version: 1, revision: 1, state: 'running' },
    ...{ degraded: false, settled: true, progress: 100, diagnostics: '', blacklist: [] },
    ...{ startedAt: NOW - 65_000, rmHeardAt: NOW, surplus: 0, unknownCompleted: 0, adopted: 0 },
    roles: { web: role() },
    ranks: { registered: 0, live: 0 },
    groups: {},
    ...fields,
  };
}

export function instance(index: number, fields: Partial<InstanceView> = {}): InstanceView {
  return {
    ...{ name: `web-${index}`, role: 'web', index, state: 'running', ready: true, attempt: 1 },
    ...{ revision: 1, container: `c${index}`, host: `host-${index}`, lastHost: null },
    ...{ ports: { http: 4000 + index }, placement: 'open', memoryMb: 256, vcores: 1 },
    startedAt: NOW - 5_000,
    logLevels: {},
    ...fields,
  };
}

export function entry(fields: Partial<HistoryEntry> = {}): HistoryEntry {
  return { version: 1, at: NOW, kind: 'started', text: 'web-0 started', ...fields };
}
