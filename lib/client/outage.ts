import { Problem } from '../protocol/problem.ts';
import { pause } from './pause.ts';

/** Long enough for a server to be restarted by hand, or a sidecar to fail over. */
const PATIENCE_MS = 120_000;
const PAUSE_MS = 500;

export interface OutageOptions {
  signal?: AbortSignal;
  /** Called after each failed try. */
  onOutage?: (problem: Problem) => void;
}

/** Repeats a read while the server, its store or the sidecar is away for a short time. */
export async function outlast<Result>(
  read: () => Promise<Result>,
  { signal, onOutage }: OutageOptions,
): Promise<Result> {
  let giveUpAt: number | undefined;
  for (;;) {
    try {
      return await read();
    } catch (error) {
      const away = error instanceof Problem && ['unavailable', 'no-answer'].includes(error.kind);
      giveUpAt ??= Date.now() + PATIENCE_MS;
      if (!away || Date.now() >= giveUpAt) throw error;
      onOutage?.(error);
    }
    await pause(PAUSE_MS, signal);
    signal?.throwIfAborted();
  }
}
