// Tells running workers that a secret has a new value. Only its name is ever here.
import { SECRETS_CHANGED } from '../../protocol/messages.ts';
import { Problem } from '../../protocol/problem.ts';
import type { Draft } from '../model/draft.ts';
import { recordMessage } from './messages.ts';

/** Long enough for a container that was launched with the old value to get its files and listen. */
const TIMEOUT_MS = 600_000;

/** One message to the role, if it uses any of the secrets. Returns the reason if there is no room. */
export function announceSecrets(draft: Draft, role: string, changed: string[]): string | void {
  const used = new Set(Object.values(draft.roleSpec(role)?.secrets ?? {}));
  const secrets = [...used].filter((name) => changed.includes(name)).sort();
  if (secrets.length === 0 || !draft.active || !draft.get('roles', role)?.desired) return;
  const news = `Role ${role} has a changed secret: ${secrets.join(', ')}.`;
  draft.note('secret', news);
  try {
    recordMessage(draft, {
      name: SECRETS_CHANGED,
      options: { secrets },
      role,
      timeoutMs: TIMEOUT_MS,
    });
  } catch (error) {
    // The rest of the RM's batch must not be refused with it.
    if (!(error instanceof Problem)) throw error;
    const reason = `Its workers were not told. ${error.message}`;
    draft.note('secret', reason);
    return `${news} ${reason}`;
  }
}
