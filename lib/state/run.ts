import type { FinalState } from '../protocol/rm.ts';
import type { Draft } from './draft.ts';
import type { App, Table } from './records.ts';

/** The tables that belong to one run. */
export const RUN_TABLES: Table[] = [
  'containers',
  'cancels',
  'hosts',
  'blacklist',
  'checkpoint',
  'holdUps',
  'tallies',
  'failures',
  'lastFailures',
  'strikes',
];

type Lasting = Pick<App, 'name' | 'revision' | 'createdIn' | 'revisedIn'>;

/** Begins a run. Sizes, gaps, last hosts and the role history carry over; nothing else does. */
export function beginRun(draft: Draft, lasting: Lasting, run: string): void {
  const { name, revision, createdIn, revisedIn } = lasting;
  const { cluster } = draft.must('specs', String(revision));
  // Each cluster counts its own epochs.
  const epoch = draft.exists && draft.app.cluster === cluster ? draft.app.epoch : undefined;
  draft.clear(...RUN_TABLES);
  draft.put('app', '', {
    ...{ name, revision, createdIn, revisedIn, epoch, run, cluster },
    state: 'pending',
    startedIn: draft.version,
    startedAt: draft.now,
    diagnostics: '',
    resetAfter: '',
    // An app may have nothing to ask for until the RM has told it of hosts and limits.
    noticeIn: draft.version,
    surplus: 0,
    unknownCompleted: 0,
    adopted: 0,
  });
  for (const { name, priority, desired, template } of draft.roles) {
    draft.put('roles', name, { name, priority, desired, template, sinceAt: draft.now });
  }
  draft.note('run', `Run ${run} began.`);
}

/** Wipes the last run from the instances, and says whether that is done. */
export function resetInstances(draft: Draft): boolean {
  let { resetAfter } = draft.app;
  if (resetAfter === undefined) return true;
  for (const [name, { role, index, wanted, lastHost }] of draft.rows('instances', resetAfter)) {
    if (draft.full) {
      draft.patchApp({ resetAfter });
      return false;
    }
    draft.put('instances', name, { role, index, wanted, attempt: 0, lastHost });
    resetAfter = name;
  }
  draft.patchApp({ resetAfter: undefined });
  return true;
}

/** Begins to stop the run. The first reason stands. `windDown` does the rest. */
export function endRun(draft: Draft, outcome: FinalState, diagnostics: string): void {
  if (!draft.active) return;
  draft.patchApp({ state: 'stopping', ending: { outcome }, diagnostics });
  draft.note('stopping', diagnostics);
}
