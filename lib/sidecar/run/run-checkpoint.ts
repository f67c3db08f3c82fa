// Keeps one run's checkpoint: the sealed entries from which the next sidecar takes the run up.
import { createHash } from 'node:crypto';
import { describe } from '../../base/error-text.ts';
import type { Resumption } from '../../protocol/driver.ts';
import type { RunRef } from '../../protocol/rm.ts';
import { SECRET_PREFIX } from '../secrets/run-secrets.ts';
import { tryAgain } from '../workers/run-workers.ts';
import { CheckpointCopy, type Entry, readCheckpoint } from './checkpoint.ts';
import type { RunContext, RunPublisher } from './context.ts';
import type { EventPump } from './event-pump.ts';

/** The prefix of the entries that keep the keys of running containers' tokens. */
const WORKER_KEY_PREFIX = 'worker-key/';

/** The prefix and name of the entry that keeps the ZooKeeper credential of the run's workers. */
const ZOOKEEPER_PREFIX = 'zookeeper/';
const CREDENTIAL = 'workers';

/** The prefixes of the entries that are the sidecar's own, which a driver is not given. */
const OWN_PREFIXES = [SECRET_PREFIX, WORKER_KEY_PREFIX, ZOOKEEPER_PREFIX];

const UNSEALABLE =
  "The sidecar cannot take this run up, as the run's checkpoint was sealed under another " +
  'HERDWICK_WEBHOOK_SECRET. Give it that one too, after its own and a comma.';

const nameOf = (workerKey: string): string =>
  WORKER_KEY_PREFIX + createHash('sha256').update(workerKey).digest('hex').slice(0, 12);

/** The writer of a run's checkpoint, which also hands it to the driver and reseals it. */
export class RunCheckpoint {
  /** Whether the run may still need a previous webhook secret. */
  resealing: boolean;
  readonly #copy = new CheckpointCopy();
  /** Until the resealing begins, the keys that this link has written. A read of one may be out of date. */
  #written?: Set<string>;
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
    this.resealing = context.tokens.previousKeys(ref).length > 0;
    if (this.resealing) this.#written = new Set();
  }

  /** Seals and queues the entries. Resolves once they, and all events before them, are stored. */
  commit(entries: Entry[]): Promise<void> {
    this.#copy.wrote(entries);
    for (const [key] of entries) this.#written?.add(key);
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
    if (this.#written) yield this.#reseal(this.#written);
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
    return (this.#keptWorkerKeys ??= readCheckpoint(this.ref, this.context, WORKER_KEY_PREFIX).then(
      ({ entries }) => [...entries.values()].filter((key) => key !== undefined),
      (error) => {
        this.#keptWorkerKeys = undefined;
        throw tryAgain(`${describe(error)}.`);
      },
    ));
  }

  /**
   * Returns the ZooKeeper credential of the run's workers, and queues a new one ahead of any launch.
   * It is kept here, since a worker must be able to write its predecessor's nodes even if the webhook
   * secret has changed between the two.
   */
  async credential(publisher: RunPublisher): Promise<string> {
    const { ref, context } = this;
    const { entries, hasContainers = false } = await readCheckpoint(ref, context, ZOOKEEPER_PREFIX);
    // One that is sealed under a secret which this sidecar lacks stays, for when it is given that.
    if (entries.has(CREDENTIAL))
      return entries.get(CREDENTIAL) || publisher.newCredential(ref, false);
    const chosen = publisher.newCredential(ref, hasContainers);
    void this.commit([[ZOOKEEPER_PREFIX + CREDENTIAL, chosen]]);
    return chosen;
  }

  /**
   * Frees the run of the previous webhook secrets, by committing what is sealed under them and the old
   * worker keys. Before earlier sidecars are fenced, it could overwrite their newer entries.
   */
  async #reseal(written: Set<string>): Promise<void> {
    const { entries, outdated } = await readCheckpoint(this.ref, this.context);
    const resealed = outdated.filter((key) => !written.has(key));
    const keys = this.context.tokens.previousKeys(this.ref).map((key): Entry => [nameOf(key), key]);
    this.#written = undefined;
    void this.commit([
      ...resealed.map((key): Entry => [key, entries.get(key)]),
      ...keys.filter(([name]) => !entries.get(name)),
    ]).then(() => {
      this.resealing = false;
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
