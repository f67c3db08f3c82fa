// Jobs whose instances run again during an update: a set-up job that has changed, and any that failed.
import type { Draft } from '../model/draft.ts';
import { instances } from '../model/indexes.ts';
import { nameOf } from '../model/names.ts';
import type { Role, Roll } from '../model/records.ts';
import { isOnTrial } from '../queries/fallback.ts';
import { rollingAhead } from '../queries/role-order.ts';
import { isSetUpPending } from '../queries/up.ts';
import { cancel } from './requests.ts';

/** Makes a rolling job's instances run again if they failed, or succeeded with another template. */
export function redoSetUp(draft: Draft, role: Role, roll: Roll): void {
  const { name, template } = role;
  // Under `restart: never`, an instance that failed the update waits until the update goes on.
  for (const key of draft.budgeted(roll.failure ? [] : draft.keys(instances.failed(name)))) {
    draft.patch('instances', key, { done: undefined });
  }
  if (!isSetUpPending(draft, role)) return;
  // A rollback brings back what an instance last succeeded with, and that need not run again.
  for (const instance of draft.budgetedRows(instances.redoing(name, template))) {
    const key = nameOf(instance);
    if (instance.request) cancel(draft, instance, 'it has succeeded with this spec before');
    draft.patch('instances', key, {
      done: 'succeeded',
      backoffUntil: undefined,
      behind: undefined,
    });
    const text = `${key} counts as succeeded again, from its earlier run. Whatever it has done since is not undone.`;
    draft.note('update', text, key);
  }
  const current = draft.count(instances.succeededWith(name, template));
  if (current === draft.count(instances.succeeded(name))) return;
  if (roll.paused || !isOnTrial(draft, role) || rollingAhead(draft, name)) return;
  for (const instance of draft.budgetedRows(instances.succeeded(name))) {
    if (instance.succeededWith === template) continue;
    const key = nameOf(instance);
    draft.patch('instances', key, { done: undefined, shortLives: undefined, failedOn: undefined });
    draft.noteOn('update', key, 'runs again, as its set-up job has changed');
  }
}
