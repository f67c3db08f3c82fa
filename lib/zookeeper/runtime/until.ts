// Waits for a condition on some nodes, through lost connections and new sessions.
import type { Session } from '../session.ts';
import { closedError } from '../session/error.ts';
import { Upkeep } from '../session/upkeep.ts';

/** The least time between two listings of a folder, so that a crowd of changes costs only a few. */
export const RELIST_MS = 100;

export interface UntilOptions {
  /** The nodes whose changes cause another look. `look` must leave a watch on each. */
  paths: string[];
  signal?: AbortSignal;
}

/** Looks now, after each change and on each new connection, until `look` finds something. */
export async function until<Found>(
  session: Session,
  { paths, signal }: UntilOptions,
  look: (lookAgainIn: (ms: number) => void) => Promise<Found | undefined>,
): Promise<Found> {
  signal?.throwIfAborted();
  if (session.closed) throw closedError();
  const stops: (() => void)[] = [];
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Found>((resolve, reject) => {
      const lookAgainIn = (ms: number): void => {
        clearTimeout(timer);
        if (!upkeep.stopped) timer = setTimeout(() => upkeep.wake(), ms);
      };
      const step = async (): Promise<void> => {
        const found = await look(lookAgainIn);
        if (found === undefined) return;
        void upkeep.stop();
        resolve(found);
      };
      const upkeep = new Upkeep(session, step, reject);
      upkeep.follow(paths);
      const abort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      stops.push(
        () => void upkeep.stop(),
        () => signal?.removeEventListener('abort', abort),
        session.on('closed', () => reject(closedError())),
      );
    });
  } finally {
    clearTimeout(timer);
    for (const stop of stops) stop();
  }
}
