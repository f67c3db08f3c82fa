// When a readiness probe runs and what it asks, whichever driver carries it out.

/** Before it is ready a container is probed at a tenth of its age, within these bounds. */
export const AGE_PER_PAUSE = 10;
export const QUICKEST_MS = 25;
export const SLOWEST_UNREADY_MS = 2000;

export const WHILE_READY_MS = 5000;
export const AFTER_FAILURE_MS = 1000;
export const TIMEOUT_MS = 5000;

/** Hanging up on a short body would put a broken pipe in many servers' logs. */
export const BODY_MS = 250;

/** One dropped connection should not take an instance out of its peers' endpoints. */
export const FAILURES_TO_UNREADY = 3;

export function unreadyPauseMs(ageMs: number): number {
  return Math.min(Math.max(ageMs / AGE_PER_PAUSE, QUICKEST_MS), SLOWEST_UNREADY_MS);
}

/** A spec's path may hold what a request line may not. */
export function requestPath(path: string): string {
  return path.replace(/[^!-~]+/g, encodeURI);
}
