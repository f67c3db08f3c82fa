// Tells whether a set-up job has yet to run for the present revision.
import { instances } from '../model/indexes.ts';
import type { Role } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { isOnTrial } from './fallback.ts';
import { isSetUp } from './up.ts';

/** Whether a set-up job has yet to succeed as it is now. Its services' rolls wait for that. */
export function isSetUpPending(state: State, role: Role): boolean {
  const { name, template, desired } = role;
  if (!isSetUp(state, name)) return false;
  const done = isOnTrial(state, role)
    ? instances.succeededWith(name, template)
    : instances.succeeded(name);
  return state.count(done) < desired;
}
