// Notices when the container's supervisor has replaced the file of Hadoop tokens.
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { format } from 'node:util';

/**
 * The file is polled, as each user has few inotify instances and a node may run many containers.
 */
const LOOK_MS = 1000;
const RETRY_MS = 10_000;

/** Loads the Hadoop tokens from the file at `path`. */
export type TokensHandler = (path: string) => unknown;

/**
 * Calls `handler` after each change from now on. It never rejects, and does not keep the process
 * alive.
 */
export async function followTokenFile(
  path: string,
  handler: TokensHandler,
  stop: AbortSignal,
  log: (line: string) => void,
): Promise<void> {
  const rest = (ms: number): Promise<boolean> =>
    sleep(ms, true, { signal: stop, ref: false }).catch(() => false);
  let handled = stampOf(path);
  while (await rest(LOOK_MS)) {
    const stamp = stampOf(path);
    if (stamp === undefined || stamp === handled) continue;
    try {
      await handler(path);
      handled = stamp;
    } catch (error) {
      const why = error instanceof Error ? error.message : format('%s', error);
      log(`The handler of new tokens failed, and will be called again: ${why}`);
      await rest(RETRY_MS);
    }
  }
}

/** Identifies a version of the file. It includes the time, as an inode may be used again. */
function stampOf(path: string): string | undefined {
  try {
    const { ino, mtimeMs } = statSync(path);
    return `${ino} ${mtimeMs}`;
  } catch {
    return undefined;
  }
}
