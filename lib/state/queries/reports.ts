// Puts reports right that have overtaken each other on their way from the RM.
import type { State } from '../model/state.ts';

/** When a report was made, by the clock of the sidecar that had that epoch. */
export interface Stamp {
  at?: number;
  by?: number;
}

/**
 * The stamp to keep with a report made `at`, or nothing if a later one has been taken. Callers keep
 * it even for a report that changes nothing, since the one that it undid may still be on its way.
 * A new sidecar's clock may be behind the last one's, whose own late reports are refused anyway.
 */
export function stampUnlessOvertaken(
  { app: { epoch } }: State,
  at: number | undefined,
  latest: Stamp,
): Stamp | undefined {
  if (at === undefined) return latest;
  return latest.by === epoch && at < (latest.at ?? at) ? undefined : { at, by: epoch };
}
