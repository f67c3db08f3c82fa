// The RM's own words on why a run or a role waits, and on what it cannot do for the run.
import type { EventOf } from '../../protocol/rm.ts';
import type { Draft } from '../model/draft.ts';

/** With a reason for each of the most roles, it still fits a commit that is nearly full. */
const MAX_REASON_CHARS = 400;

/** Room for a cause in the RM's words, and for what to do about it. */
const MAX_CAVEAT_CHARS = 1000;

/**
 * Records why the RM says that the run or its roles wait. Each report replaces the last whole, so a
 * new RM need not know what the old one said.
 */
export function onWaiting(draft: Draft, { reason, roles }: EventOf<'waiting'>): void {
  const given = new Map([...Object.entries(roles ?? {}), ['', reason]]);
  const keys = ['', ...draft.roles.map(({ name }) => name)];
  for (const [key] of draft.rows('holdUps')) if (!keys.includes(key)) draft.delete('holdUps', key);
  for (const key of keys) {
    const text = given.get(key)?.trim().slice(0, MAX_REASON_CHARS);
    if (!text) draft.delete('holdUps', key);
    else if (text !== draft.get('holdUps', key)) {
      draft.put('holdUps', key, text);
      draft.note('waiting', key ? `Role ${key}: ${text}` : text);
    }
  }
}

/**
 * Records what the RM cannot do for the run. Unlike a reason to wait, a caveat shows until the run
 * ends or the RM withdraws it.
 */
export function onCaveat(draft: Draft, { text }: EventOf<'caveat'>): void {
  const caveat = text?.trim().slice(0, MAX_CAVEAT_CHARS) || undefined;
  if (caveat === draft.app.caveat) return;
  draft.patchApp({ caveat });
  if (caveat) draft.note('caveat', caveat);
}
