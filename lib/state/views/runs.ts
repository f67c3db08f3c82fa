// An app's current and past runs, as the API shows them.
import type { RunView } from '../../protocol/api.ts';
import type { App } from '../model/records.ts';
import type { State } from '../model/state.ts';

/** Returns the current run as the API shows it. */
export function runView({ run, state, diagnostics, startedAt, endedAt, startedIn }: App): RunView {
  return { run, state, diagnostics, startedAt, endedAt, firstVersion: startedIn };
}

/** Returns the current run and the past ones that are kept, newest first. */
export function runsOf(state: State): RunView[] {
  const past = [...state.rows('pastRuns')].map(([, run]) => run);
  return [runView(state.app), ...past.reverse()];
}
