// A sidecar with ZooKeeper: it stands by, serves a term when it is elected or the active one needs
// relief, and stands by again if it is replaced. ZooKeeper only says who should try. The epoch decides
// whose calls count.
import { setMaxListeners } from 'node:events';
import { pause, retryDelayMs } from '../../base/clock.ts';
import { describe } from '../../base/error-text.ts';
import { faultText } from '../../protocol/contact.ts';
import type { Driver } from '../../protocol/driver.ts';
import { isProblem, Problem } from '../../protocol/problem.ts';
import { Session } from '../../zookeeper/session.ts';
import { Loop, type LoopOptions } from '../loop.ts';
import { OutageLog } from '../outage-log.ts';
import { RETRY_MS } from '../rm-watch.ts';
import { type RunWorkers, tryAgain } from '../workers/run-workers.ts';
import type { Bearer } from '../workers/worker-tokens.ts';
import { type Active, SidecarElection } from './election.ts';
import { Fenced, isWrongSecret, refusedSecret, takeEpoch } from './epoch.ts';
import { forward } from './forward.ts';
import { Publisher } from './publisher.ts';
import { Reachability } from './reachability.ts';
import { Relief, type Term } from './relief.ts';
import { ZooKeeperAccess } from './zookeeper-access.ts';

/**
 * The rest after a term. It lets a successor that ZooKeeper does not know yet make itself known.
 */
const BETWEEN_TERMS_MS = 1000;

/**
 * So many unannounced takeovers within the window stop this sidecar. Two sidecars with different
 * ZooKeepers would otherwise replace each other for ever.
 */
const FIGHT_TAKEOVERS = 3;
const FIGHT_WINDOW_MS = 300_000;

/** How a sidecar reaches ZooKeeper, and what it says of itself there. */
export interface ZooKeeperOptions {
  connect: string;
  timeoutMs: number;
  /** `user:password`. Without it, one is derived from the webhook secret. */
  auth?: string;
  /** The driver in words. Only a sidecar with the same can take this one's containers over. */
  driver: string;
}

interface Options extends Omit<LoopOptions, 'driver' | 'epoch' | 'publisher' | 'contacts'> {
  zookeeper: ZooKeeperOptions;
  /** The webhook secret and, after commas, any previous ones. */
  secret: string;
  /** The URL of this very sidecar, and not a name that covers others. */
  url: string;
  openDriver(signal: AbortSignal): Promise<Driver>;
  /** Rejects unless a driver could reach the RM now. */
  tryRm?(signal: AbortSignal): Promise<void>;
}

/** The life of a sidecar that has ZooKeeper. Each term has its own epoch, driver and `Loop`. */
export class Failover {
  /** Settles once stopped, with all closed. */
  readonly done: Promise<void>;
  readonly #access: ZooKeeperAccess;
  readonly #session: Session;
  readonly #election: SidecarElection;
  readonly #relief: Relief;
  readonly #outage: OutageLog;
  readonly #closing = new AbortController();
  /** Aborts when another sidecar becomes the active one, or none is. */
  #activeChanged = new AbortController();
  #loop?: Loop;
  /** How the term that has just ended went, until `Relief` has been told. */
  #lastTerm?: Term;
  #takeovers: number[] = [];
  #fatal?: Error;

  constructor(private readonly options: Options) {
    const { zookeeper, cluster, url, log } = options;
    this.#outage = new OutageLog(log);
    this.#access = new ZooKeeperAccess(zookeeper, options.secret, log);
    this.#session = new Session(this.#access.session);
    const { acl } = this.#access;
    const self = { url, driver: zookeeper.driver };
    this.#election = new SidecarElection(this.#session, cluster, self, acl, (other) =>
      this.#follow(other),
    );
    const check = (signal: AbortSignal): Promise<void> => this.#checkReach(signal);
    this.#relief = new Relief({ election: this.#election, clock: options.clock, check, log });
    void this.#checkSecret();
    this.done = this.#run();
  }

  stop(): void {
    this.#closing.abort();
    this.#loop?.stop();
  }

  /** Returns those who serve a worker or, on a standby, the active sidecar's reply to its call. */
  async workersOf(bearer: Bearer, request: Request): Promise<RunWorkers | Response> {
    if (this.#loop) return this.#loop.workersOf(bearer);
    const url = this.#election.active?.url;
    if (!url || url === this.options.url) throw tryAgain('No sidecar is active just now.');
    return forward(request, url, this.#activeChanged.signal);
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    try {
      while (!signal.aborted) {
        await this.#standByAndServe();
        if (signal.aborted) break;
        this.#election.requeue();
        await pause(this.options.clock, BETWEEN_TERMS_MS, signal);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.stop();
      this.#election.close();
      await this.#access.leave(this.#session, this.options.cluster);
    }
    if (this.#fatal) throw this.#fatal;
  }

  async #standByAndServe(): Promise<void> {
    const standby = new AbortController();
    const end = (): void => standby.abort();
    const signal = AbortSignal.any([this.#closing.signal, standby.signal]);
    try {
      const elected = await Promise.race([
        this.#election.until(true, signal).then(() => true),
        this.#relief.due(this.#lastTerm, signal).then(() => false),
      ]);
      this.#lastTerm = undefined;
      if (elected) end();
      const epoch = await this.#bid(elected);
      // Other standbys are held back until they can see that there is a new active sidecar.
      if (epoch !== undefined) await this.#serve(epoch, end);
    } finally {
      end();
    }
  }

  /**
   * Takes an epoch. Gives up after a session's time, as the next in the queue may be able to reach
   * the functions.
   */
  async #bid(elected: boolean): Promise<number | undefined> {
    const { cluster, webhooks, clock } = this.options;
    const bid = new AbortController();
    const overtaken = elected ? this.#election.until(false, bid.signal) : undefined;
    void pause(clock, this.#session.timeoutMs, this.#closing.signal, overtaken).then(() =>
      bid.abort(),
    );
    try {
      return await takeEpoch(cluster, { webhooks, clock, outage: this.#outage }, bid.signal);
    } finally {
      bid.abort();
    }
  }

  /**
   * Serves one term under an epoch: announces it, opens the driver, and runs a loop until that
   * ends.
   */
  async #serve(epoch: number, onAnnounced: () => void): Promise<void> {
    const { options } = this;
    const replaced = new AbortController();
    const opening = AbortSignal.any([this.#closing.signal, replaced.signal]);
    const activeNode = this.#election.becomeActive(epoch, onAnnounced, () =>
      this.#loop ? this.#loop.fence() : replaced.abort(),
    );
    const reachability = new Reachability(options.clock, (lacks) =>
      this.#election.askForRelief(epoch, lacks),
    );
    const publisher = new Publisher({
      ...options,
      session: this.#session,
      epoch,
      auth: this.#access.auth,
    });
    try {
      const driver = await this.#open(epoch, reachability, opening);
      if (opening.aborted) return await driver.close();
      const loop = (this.#loop = new Loop({
        ...options,
        driver,
        epoch,
        publisher,
        contacts: reachability,
      }));
      options.log(`This sidecar is now active, with epoch ${epoch}.`);
      void publisher.sweep((runs) => loop.ended(runs));
      await loop.done;
    } catch (error) {
      // A standby that brings relief takes its epoch before ZooKeeper hears of it.
      if (error instanceof Fenced) this.#replaced(activeNode.held && !reachability.askedForRelief);
      else if (!opening.aborted) throw error;
    } finally {
      this.#loop = undefined;
      this.#lastTerm = reachability.futile ? 'futile' : 'useful';
      await reachability.close();
      await publisher.close();
      await activeNode.release();
    }
  }

  /**
   * Opens the driver, and tries until that works. A driver whose settings passed at the start fails
   * to open because its RM is away. The sidecar then stays active, as one that has lost the RM
   * does, until that is back or a standby brings relief.
   */
  async #open(epoch: number, reachability: Reachability, signal: AbortSignal): Promise<Driver> {
    const { openDriver, tryRm, webhooks, cluster, clock, log } = this.options;
    for (let told: string | undefined; ; signal.throwIfAborted()) {
      try {
        const driver = await openDriver(signal);
        if (told) log('The RM answers again.');
        reachability.rmChanged(false);
        return driver;
      } catch (error) {
        if (!tryRm || signal.aborted) throw error;
        const rmFault = faultText(error);
        if (rmFault !== told) log(`The RM is out of reach. ${(told = rmFault)}`);
        reachability.rmChanged(true);
        await webhooks.poll({ cluster, epoch, rmFault }, signal).then(
          () => reachability.functionsAnswered(),
          (refusal: unknown) => {
            if (isProblem(refusal, 'stale-epoch')) throw new Fenced(cluster);
          },
        );
        await pause(clock, RETRY_MS, signal);
      }
    }
  }

  #follow(active?: Active): void {
    const { url, zookeeper, log } = this.options;
    this.#activeChanged.abort();
    this.#activeChanged = new AbortController();
    setMaxListeners(0, this.#activeChanged.signal);
    if (!active || active.url === url) return;
    if ((active.driver ?? zookeeper.driver) === zookeeper.driver) {
      return log(`Standing by. The active sidecar is at ${active.url}.`);
    }
    this.#fail(
      new Error(
        `The active sidecar's driver is ${active.driver}, and this one's is ${zookeeper.driver}. ` +
          'At a failover it would start every container a second time. Give it the same flags.',
      ),
    );
  }

  /**
   * Stands by after a takeover, or stops after too many. `unseen` says that ZooKeeper knows nothing
   * of the sidecar that took over.
   */
  #replaced(unseen: boolean): void {
    const { cluster, log } = this.options;
    const now = performance.now();
    const recent = this.#takeovers.filter((at) => now - at < FIGHT_WINDOW_MS);
    this.#takeovers = unseen ? [...recent, now] : [];
    if (this.#takeovers.length < FIGHT_TAKEOVERS) {
      return log('A newer sidecar has taken over, so this one stands by. Containers run on.');
    }
    this.#fail(
      new Error(
        `Another sidecar keeps taking over the cluster "${cluster}", so this one stops. ` +
          'Give both the same --zookeeper, with the same chroot. Containers run on.',
      ),
    );
  }

  /**
   * Rejects unless the functions and the RM both answer. The run that it asks after need not exist:
   * to say so, the functions must read their store.
   */
  async #checkReach(signal: AbortSignal): Promise<void> {
    const { webhooks, tryRm } = this.options;
    await webhooks.probe({ app: 'herdwick', run: 'none' }, signal).catch((error: unknown) => {
      if (isProblem(error, 'not-found', 'wrong-run', 'forbidden')) return;
      throw new Error(`Calls to the functions fail (${describe(error)}).`);
    });
    await tryRm?.(signal);
  }

  /**
   * Stops the sidecar if the functions refuse its secret. A standby must not find out only at the
   * failover. Any answer but a refusal will do.
   */
  async #checkSecret(): Promise<void> {
    const { webhooks, clock } = this.options;
    const { signal } = this.#closing;
    for (let failures = 1; !signal.aborted; failures++) {
      const error = await webhooks.probe({ app: '', run: '' }, signal).catch((e: unknown) => e);
      if (isWrongSecret(error)) return this.#fail(refusedSecret(error));
      if (error instanceof Problem) return;
      await pause(clock, retryDelayMs(clock, failures), signal);
    }
  }

  #fail(error: Error): void {
    this.#fatal ??= error;
    this.stop();
  }
}
