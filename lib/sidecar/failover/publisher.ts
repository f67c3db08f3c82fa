// The active sidecar's runs in ZooKeeper, for one term. Nothing here holds a run up: with
// ZooKeeper away it falls behind, and catches up later.
import { type Clock, pause, retryDelayMs } from '../../base/clock.ts';
import { describe } from '../../base/error-text.ts';
import { runKey } from '../../protocol/driver.ts';
import type { RmEvent, RunRef } from '../../protocol/rm.ts';
import { ANYONE, type Auth, ownAcl, runCredential } from '../../zookeeper/access.ts';
import { secureCluster } from '../../zookeeper/secure.ts';
import { RunRegistry } from '../../zookeeper/run-registry.ts';
import { listRuns, removeRun } from '../../zookeeper/runs.ts';
import { type Session, ZooKeeperError } from '../../zookeeper/session.ts';
import { Upkeep } from '../../zookeeper/session/upkeep.ts';
import type { Publication, RunPublisher } from '../run/context.ts';
import type { Webhooks } from '../webhooks.ts';
import { EndpointFeed } from '../workers/endpoint-feed.ts';

/** A tree that this leaves behind is swept by the next active sidecar. */
const LAST_REMOVALS_MS = 2000;

/** The term, session and credentials under which runs are published. */
export interface PublisherOptions {
  session: Session;
  cluster: string;
  epoch: number;
  url: string;
  /** ZooKeeper's address and credential, as the sidecar was given them. */
  zookeeper: { connect: string; auth?: string };
  auth: Auth;
  webhooks: Webhooks;
  clock: Clock;
  log(message: string): void;
}

/** The keeper of each run's tree in ZooKeeper, where its workers and clients find its endpoints. */
export class Publisher implements RunPublisher {
  readonly #open = new Map<string, { registry: RunRegistry; over: AbortController }>();
  readonly #removals = new Set<Promise<void>>();
  readonly #closing = new AbortController();
  readonly #locking: Upkeep;

  constructor(private readonly options: PublisherOptions) {
    const { session, cluster, auth, log } = options;
    // On each connection, as a ZooKeeper that has lost its data lets anybody make the nodes anew.
    this.#locking = new Upkeep(
      session,
      () => secureCluster(session, cluster, ownAcl(auth)),
      ({ message }) => log(`The cluster's nodes may be open to strangers. ${message}`),
    );
  }

  /**
   * Chooses the credential of a run's workers. It comes from the oldest secret, so that a
   * predecessor which has only that one chooses the same. Containers that no sidecar kept a
   * credential for have one only if the operator gave it.
   */
  newCredential(run: RunRef, inUse: boolean): string {
    const { zookeeper, auth, cluster } = this.options;
    if (inUse && !zookeeper.auth) return ANYONE;
    return runCredential([auth].flat().at(-1)!, { cluster, ...run });
  }

  publish(run: RunRef, credential: string, report: (event: RmEvent) => void): Publication {
    const { session, webhooks, clock, zookeeper, ...options } = this.options;
    const registry = new RunRegistry(session, {
      ...options,
      ...run,
      credential,
      onNews: (news) => report({ type: 'registry', ...news }),
    });
    const over = new AbortController();
    this.#open.set(runKey(run), { registry, over });
    const { epoch } = options;
    const feed = new EndpointFeed(
      (call) => webhooks.endpoints({ ...run, epoch, ...call }, over.signal),
      registry,
      clock,
      over.signal,
    );
    const env = {
      HERDWICK_ZOOKEEPER: zookeeper.connect,
      ...(credential !== ANYONE && { HERDWICK_ZOOKEEPER_AUTH: credential }),
    };
    return { env, exchanged: (...exchange) => feed.exchanged(...exchange) };
  }

  remove(run: RunRef): void {
    const { registry, over } = this.#open.get(runKey(run)) ?? {};
    this.#open.delete(runKey(run));
    over?.abort();
    const removal = (registry?.remove() ?? this.#removeTree(run)).finally(() =>
      this.#removals.delete(removal),
    );
    this.#removals.add(removal);
  }

  /** Removes the trees of runs that ended with no sidecar to see it. */
  async sweep(ended: (runs: RunRef[]) => Promise<RunRef[]>): Promise<void> {
    const { session, cluster, clock } = this.options;
    const { signal } = this.#closing;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        // In this order, or a run that began between the two lists would count as ended.
        const over = await ended(await listRuns(session, cluster, signal));
        for (const run of over) await this.#removeTree(run);
        return;
      } catch (error) {
        // The election meets the same refusal, and tells of it.
        if (error instanceof ZooKeeperError) return;
        await pause(clock, retryDelayMs(clock, failures), signal);
      }
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    for (const { over } of this.#open.values()) over.abort();
    const closed = [...this.#open.values()].map(({ registry }) => registry.close());
    const all = Promise.all([this.#locking.stop(), ...closed, ...this.#removals]);
    await pause(this.options.clock, LAST_REMOVALS_MS, undefined, all);
  }

  async #removeTree(run: RunRef): Promise<void> {
    const { session, cluster, auth, log } = this.options;
    const { signal } = this.#closing;
    try {
      await removeRun(session, { cluster, auth, ...run }, signal);
    } catch (error) {
      if (!signal.aborted) log(`${run.app}: An ended run's nodes are left: ${describe(error)}`);
    }
  }
}
