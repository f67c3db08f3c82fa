// Why a container's readiness probe fails, as the RM has told it. The text may be a program's own.
import { containers } from '../model/indexes.ts';
import { MAX_PROBE_REASON_CHARS, SEARCHED_FOR_REASON } from '../model/limits.ts';
import type { Container } from '../model/records.ts';
import type { State } from '../model/state.ts';

type Explained = Container & { unreadyReason: string };

/**
 * A reason as it is stored: one short line with no control character and no full stop. It is put
 * inside sentences of status and history, where it must not pass for a line of Herdwick's own.
 */
export function tidyReason(text = ''): string | undefined {
  const line = text
    // eslint-disable-next-line no-control-regex -- these are a terminal's colour codes
    .replace(/\x1b\[[\d;]*m/g, '')
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
    .trim()
    .replace(/(?<!\.)\.$/, '');
  const clipped =
    line.length > MAX_PROBE_REASON_CHARS ? `${line.slice(0, MAX_PROBE_REASON_CHARS)}…` : line;
  return clipped.replace(/\p{Surrogate}/gu, '') || undefined;
}

/** What ends a sentence about a container that is not ready: a colon and the reason, if it is known. */
export function reasonClause({ unreadyReason }: Pick<Container, 'unreadyReason'>): string {
  return unreadyReason ? `: ${unreadyReason}` : '';
}

/** One of the role's unready containers whose probe has said why. With a launch hash, only one of that. */
export function firstExplained(
  state: State,
  role: string,
  launchHash?: string,
): Explained | undefined {
  // This index is ordered by launch hash, so the search begins at that one's containers.
  const unready = state.members(containers.launched(role, 'unready'), { after: launchHash });
  let searched = 0;
  for (const container of unready) {
    if (launchHash && container.launch?.template !== launchHash) break;
    if (container.unreadyReason) return container as Explained;
    if (++searched === SEARCHED_FOR_REASON) break;
  }
  return undefined;
}

/** A sentence, after a space, that names one failing probe of the role. It is empty if none is known. */
export function probeSentence(state: State, role: string, launchHash?: string): string {
  const container = firstExplained(state, role, launchHash);
  return container ? ` ${container.instance} is not ready${reasonClause(container)}.` : '';
}
