import { setTimeout as sleep } from 'node:timers/promises';

interface Patience {
  /** The default only catches hangs: a busy machine starts a JVM many times more slowly. */
  timeoutMs?: number;
  intervalMs?: number;
  signal?: AbortSignal;
}

/** Gives the first truthy result of `check`, which may throw to give up early. */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  { timeoutMs = 240_000, intervalMs = 50, signal }: Patience = {},
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(intervalMs)) {
    signal?.throwIfAborted();
    const value = await check();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}
