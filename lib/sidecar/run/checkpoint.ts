// Reads a run's checkpoint from the functions, and keeps a copy of it. run-checkpoint.ts writes it.
import type { ResumeReply, RunRef } from '../../protocol/rm.ts';
import type { RunContext } from './context.ts';

interface Read extends Omit<ResumeReply, 'checkpoint' | 'next'> {
  entries: Map<string, string | undefined>;
  outdated: string[];
}

/**
 * Returns the entries whose keys begin with `prefix`, by the rest of their key. One that was sealed
 * under an unknown secret has no text, and those under a previous one are `outdated`.
 */
export async function readCheckpoint(
  run: RunRef,
  { webhooks, seal, epoch, closed }: RunContext,
  prefix = '',
): Promise<Read> {
  const entries = new Map<string, string | undefined>();
  const outdated: string[] = [];
  for (let after = prefix || undefined; ;) {
    const { checkpoint, next, ...facts } = await webhooks.resume({ ...run, epoch, after }, closed);
    for (const { key, value } of checkpoint) {
      if (!key.startsWith(prefix)) continue;
      const [name, opened] = [key.slice(prefix.length), seal.open(run, key, value)];
      entries.set(name, opened?.text);
      if (opened?.outdated) outdated.push(name);
    }
    // Keys come in order, so one with another beginning is past them all.
    if (!next?.startsWith(prefix)) return { ...facts, entries, outdated };
    after = next;
  }
}

/** A change to a checkpoint, unsealed. With no text, the entry is deleted. */
export type Entry = [key: string, text: string | undefined];

/** The checkpoint as it should be, so that it can be stored again if the store loses commits. */
export class CheckpointCopy {
  readonly #entries = new Map<string, string>();
  /**
   * Whether a driver has resumed. Until then, stored entries that the copy lacks may be a
   * predecessor's.
   */
  #whole = false;

  wrote(entries: Entry[]): void {
    for (const [key, text] of entries) {
      if (text === undefined) this.#entries.delete(key);
      else this.#entries.set(key, text);
    }
  }

  /** Takes in a whole stored checkpoint. What this sidecar has written is newer. */
  resumed(stored: Map<string, string | undefined>): void {
    this.wrote([...stored].filter(([key]) => !this.#entries.has(key)));
    this.#whole = true;
  }

  /** The changes that turn a stored checkpoint into the copy. */
  mending(stored: Map<string, string | undefined>): Entry[] {
    const gone = [...stored.keys()].filter((key) => this.#whole && !this.#entries.has(key));
    return [
      ...gone.map((key): Entry => [key, undefined]),
      ...[...this.#entries].filter(([key, text]) => stored.get(key) !== text),
    ];
  }
}
