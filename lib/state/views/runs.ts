import type { RunView } from '../../protocol/api.ts';
import type { App } from '../model/records.ts';
import type { State } from '../model/state.ts';

export function runView({ run, state, diagnostics, startedAt, endedAt, startedIn }: App): RunView {
  return { run, state, diagnostics, startedAt, endedAt, firstVersion: startedIn };
}

/** Newest first. */
export function runsOf(state: State): RunView[] {
  const past = [...state.rows('pastRuns')].map(([, run]) => run);
  return [runView(state.app), ...past.reverse()];
}
