// Frees a run of the previous webhook secrets, so that they can be dropped while it goes on.
import { createHash } from 'node:crypto';
import type { RunRef } from '../../protocol/rm.ts';
import { readCheckpoint, type Source } from '../run/checkpoint.ts';

/** Of the entries that keep the keys of tokens which running containers were launched with. */
export const WORKER_KEY_PREFIX = 'worker-key/';

type Entry = [key: string, text: string | undefined];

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

  /** Only once earlier sidecars are fenced. `commit` seals what it is given under the new secret. */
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

/** What sidecars have kept at earlier rotations. */
export async function keptWorkerKeys(run: RunRef, source: Source): Promise<string[]> {
  const { entries } = await readCheckpoint(run, source, WORKER_KEY_PREFIX);
  return [...entries.values()].filter((key) => key !== undefined);
}
