// An app's line in the dashboard's list.
import { conditionOf, noticesOf } from '../../protocol/condition.ts';
import type { Contact } from '../../protocol/contact.ts';
import type { AppOverview } from '../../protocol/overview.ts';
import type { State } from '../model/state.ts';
import { statusOf, summaryOf } from './status.ts';

/** Returns an app's summary with its condition, and the first reason for that. */
export function overviewOf(state: State, now: number, contact: Contact): AppOverview {
  const status = statusOf(state, now, contact);
  const condition = conditionOf(status);
  // A failure that an app has got over is no news in a list.
  const first = noticesOf(status, now).find(
    ({ level }) => level !== 'note' || condition !== 'running',
  );
  return {
    ...summaryOf(state, now, contact),
    condition,
    succeeded: Object.values(status.roles).reduce((sum, role) => sum + role.succeeded, 0),
    reason: first?.text.split('\n', 1)[0],
  };
}
