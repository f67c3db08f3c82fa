// Keeps one run's checkpoint: the sealed entries from which the next sidecar takes the run up.
import { describe } from '../../base/error-text.ts';
import type { Resumption } from '../../protocol/driver.ts';
import type { RunRef } from '../../protocol/rm.ts';
import { keptWorkerKeys, Rotation, WORKER_KEY_PREFIX } from '../secrets/rotation.ts';
import { SECRET_PREFIX } from '../secrets/run-secrets.ts';
import { ZOOKEEPER_PREFIX } from '../workers/run-credential.ts';
import { tryAgain } from '../workers/run-workers.ts';
import { CheckpointCopy, type Entry, readCheckpoint } from './checkpoint.ts';
import type { RunContext } from './context.ts';
import type { EventPump } from './event-pump.ts';

/** The prefixes of the entries that are the sidecar's own, which a driver is not given. */
const OWN_PREFIXES = [SECRET_PREFIX, WORKER_KEY_PREFIX, ZOOKEEPER_PREFIX];

const UNSEALABLE =
  "The sidecar cannot take this run up, as the run's checkpoint was sealed under another " +
  'HERDWICK_WEBHOOK_SECRET. Give it that one too, after its own and a comma.';

/** The writer of a run's checkpoint, which also hands it to the driver and reseals it. */
export class RunCheckpoint {
  readonly #copy = new CheckpointCopy();
  /** The resealing that is under way, until the run needs no previous webhook secret. */
  #rotation?: Rotation;
  #keptWorkerKeys?: Promise<string[]>;
  /** Hands the checkpoint to a driver that is waiting for it. */
  #resumed?: (resumption: Resumption) => void;

  /** `stuck` takes the reason why the driver cannot be given the checkpoint. */
  constructor(
    private readonly ref: RunRef,
    private readonly context: RunContext,
    private readonly pump: Pick<EventPump, 'commit' | 'refresh'>,
    private readonly stuck: (reason: string) => void,
  ) {
    const previousKeys = context.tokens.previousKeys(ref);
    if (previousKeys.length > 0) this.#rotation = new Rotation(ref, previousKeys);
  }

  /** Whether the run may still need a previous webhook secret. */
  get resealing(): boolean {
    return this.#rotation !== undefined;
  }

  /** Seals and queues the entries. Resolves once they, and all events before them, are stored. */
  commit(entries: Entry[]): Promise<void> {
    this.#copy.wrote(entries);
    this.#rotation?.wrote(entries);
    const sealed = entries.map(([key, text]) => ({
      key,
      value: text === undefined ? undefined : this.context.seal.close(this.ref, key, text),
    }));
    return this.pump.commit(sealed);
  }

  /** Resolves with the driver's entries after the next call, or never if one cannot be unsealed. */
  resume(): Promise<Resumption> {
    return new Promise((resolve) => {
      this.#resumed = resolve;
      this.pump.refresh();
    });
  }

  /**
   * Starts the reads that must follow an events call. That call fences the earlier sidecars, and
   * until then one of them could still change what has been read.
   */
  *afterCall(): Iterable<Promise<void>> {
    if (this.#rotation?.begun === false) yield this.#rotate(this.#rotation);
    if (this.#resumed) yield this.#handOver();
  }

  /** Queues whatever the stored checkpoint lacks, after the store has gone back. */
  async mend(): Promise<void> {
    const { entries } = await readCheckpoint(this.ref, this.context);
    // The pump is waiting for this method, so to await the commit would be a deadlock.
    void this.commit(this.#copy.mending(entries));
  }

  /** Returns the run's keys under dropped webhook secrets. They are read once, on first use. */
  keptWorkerKeys(): Promise<string[]> {
    return (this.#keptWorkerKeys ??= keptWorkerKeys(this.ref, this.context).catch((error) => {
      this.#keptWorkerKeys = undefined;
      throw tryAgain(`${describe(error)}.`);
    }));
  }

  #rotate(rotation: Rotation): Promise<void> {
    return rotation.begin(this.context, async (entries) => {
      await this.commit(entries);
      this.#rotation = undefined;
      // By this call the functions learn that the previous secrets can go.
      this.pump.refresh();
    });
  }

  async #handOver(): Promise<void> {
    const { queue, hasService, entries } = await readCheckpoint(this.ref, this.context);
    const checkpoint = new Map<string, string>();
    for (const [key, text] of entries) {
      if (OWN_PREFIXES.some((prefix) => key.startsWith(prefix))) continue;
      if (text === undefined) {
        // To begin afresh would double every container, so the driver is never told to go on.
        this.#resumed = undefined;
        return this.stuck(UNSEALABLE);
      }
      checkpoint.set(key, text);
    }
    this.#copy.resumed(entries);
    this.#resumed?.({ queue, hasService, checkpoint });
    this.#resumed = undefined;
  }
}
