// Frees a run of the previous webhook secrets, so that they can be dropped while it goes on.
import { createHash } from 'node:crypto';
import type { RunRef } from '../../protocol/rm.ts';
import { type Entry, readCheckpoint, type Source } from '../run/checkpoint.ts';

/** The prefix of the checkpoint's entries that keep the keys of running containers' tokens. */
export const WORKER_KEY_PREFIX = 'worker-key/';

/** The resealing of one run's checkpoint under the current webhook secret. */
export class Rotation {
  /** The link has written these since it began, so what is read of them may be out of date. */
  readonly #written = new Set<string>();
  begun = false;

  constructor(
    private readonly run: RunRef,
    private readonly workerKeys: string[],
  ) {}

  wrote(entries: Entry[]): void {
    for (const [key] of entries) this.#written.add(key);
  }

  /**
   * Commits what is outdated, and the old worker keys. Call it only once earlier sidecars are
   * fenced, or it could overwrite their newer entries. `commit` seals under the new secret.
   */
  async begin(source: Source, commit: (entries: Entry[]) => void): Promise<void> {
    const { entries, outdated } = await readCheckpoint(this.run, source);
    const resealed = outdated.filter((key) => !this.#written.has(key));
    const keys = this.workerKeys.map((key): Entry => [nameOf(key), key]);
    this.begun = true;
    commit([
      ...resealed.map((key): Entry => [key, entries.get(key)]),
      ...keys.filter(([name]) => !entries.get(name)),
    ]);
  }
}

const nameOf = (workerKey: string): string =>
  WORKER_KEY_PREFIX + createHash('sha256').update(workerKey).digest('hex').slice(0, 12);

/** Returns the worker keys that sidecars have kept at earlier rotations. */
export async function keptWorkerKeys(run: RunRef, source: Source): Promise<string[]> {
  const { entries } = await readCheckpoint(run, source, WORKER_KEY_PREFIX);
  return [...entries.values()].filter((key) => key !== undefined);
}
