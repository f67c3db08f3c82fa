/**
 * Whether a report is older, by the RM's clock, than one already taken. Callers keep the time even
 * of a report that changes nothing, since the one that it undid may still be on its way.
 */
export function isOvertaken(at: number | undefined, latest: number | undefined): boolean {
  return at !== undefined && latest !== undefined && at < latest;
}
