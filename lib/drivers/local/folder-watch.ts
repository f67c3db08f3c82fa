// Watches a container's folder for output, or a data folder for its first file.
import { type FSWatcher, watch } from 'node:fs';
import type { Clock } from '../../base/clock.ts';

/** The watch is off for this long after a change, so a chatty container costs few wake-ups. */
const REST_MS = 100;

/** How often the folder is looked at while the kernel has no watches left. */
const FALLBACK_MS = 1000;

/** Calls `changed` soon after any write in the folder, until the returned function is called. */
export function watchFolder(clock: Clock, folder: string, changed: () => void): () => void {
  let watcher: FSWatcher | undefined;
  let cancelRest: (() => void) | undefined;

  const rest = (ms: number): void => {
    watcher?.close();
    cancelRest?.();
    cancelRest = clock.after(ms, () => {
      arm();
      changed();
    });
  };
  const arm = (): void => {
    try {
      watcher = watch(folder, () => {
        rest(REST_MS);
        changed();
      }).on('error', () => rest(FALLBACK_MS));
    } catch {
      rest(FALLBACK_MS);
    }
  };

  arm();
  return () => {
    watcher?.close();
    cancelRest?.();
  };
}
