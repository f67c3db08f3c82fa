// When a readiness probe runs and what it asks, whichever driver carries it out.

/** Before it is ready a container is probed at a tenth of its age, within these bounds. */
export const AGE_PER_PAUSE = 10;
export const QUICKEST_MS = 25;
export const SLOWEST_UNREADY_MS = 2000;

export const WHILE_READY_MS = 5000;
export const AFTER_FAILURE_MS = 1000;
export const TIMEOUT_MS = 5000;
export const TIMED_OUT = `The probe took more than ${TIMEOUT_MS / 1000} s.`;

/** How long a body is read. Hanging up on a short one would put a broken pipe in many servers' logs. */
export const BODY_MS = 250;

/** One dropped connection should not take an instance out of its peers' endpoints. */
export const FAILURES_TO_UNREADY = 3;

/** How much of a command's last line a reason holds. */
export const REASON_LINE_CHARS = 200;

/** Each reason costs a commit, and one may differ at every probe. So the gap doubles between these. */
export const FIRST_REASON_GAP_MS = 500;
export const LONGEST_REASON_GAP_MS = 60_000;

/** The port that the probe names, or else the first. */
export function probedPort(
  { port }: { port?: string },
  ports: Record<string, number>,
): number | undefined {
  return port === undefined ? Object.values(ports)[0] : ports[port];
}

/** What to blot out of one line of output: each line of each secret, the longest first. */
export function secretPieces(secrets: string[]): string[] {
  const pieces = secrets.flatMap((secret) => secret.split('\n').map((line) => line.trim()));
  return pieces.filter(Boolean).sort((a, b) => b.length - a.length);
}

/** Returns the time to the next probe of a container that is not ready. */
export function unreadyPauseMs(ageMs: number): number {
  return Math.min(Math.max(ageMs / AGE_PER_PAUSE, QUICKEST_MS), SLOWEST_UNREADY_MS);
}

/** Escapes a spec's path, which may hold what a request line may not. */
export function requestPath(path: string): string {
  return path.replace(/[^!-~]+/g, encodeURI);
}
