// `Worker`, the entry to the worker library. Messages, progress and secrets go through the sidecar.
// Ranks, groups and endpoints are in ZooKeeper, by the recipes of lib/zookeeper/runtime.
import { LOG_LEVELS } from '../protocol/messages.ts';
import { GROUP_NAME, MAX_ADDRESS_CHARS, MAX_RANKS } from '../protocol/registry.ts';
import type { ReadyEndpoint } from '../protocol/registry.ts';
import { leafAcl } from '../zookeeper/access.ts';
import { ActiveSidecar, decode, Registrant, instanceOf } from '../zookeeper/layout.ts';
import { runPaths, sidecarPaths } from '../zookeeper/layout.ts';
import { Claim } from '../zookeeper/runtime/claim.ts';
import { endpointChanges } from '../zookeeper/runtime/discovery.ts';
import { awaitEmptied, MemberRecipe } from '../zookeeper/runtime/groups.ts';
import type { Emptied, EndpointChange } from '../zookeeper/runtime/outcomes.ts';
import type { Identity, RunAccess } from '../zookeeper/runtime/run-access.ts';
import { awaitRegistrant, registrantOf, RankRecipe } from '../zookeeper/runtime/ranks.ts';
import { Session } from '../zookeeper/session.ts';
import { watchData } from '../zookeeper/session/watch.ts';
import { type MessageHandler, receive } from './inbox.ts';
import { changedLevels } from './log-levels.ts';
import { type Progress, ProgressSender } from './progress.ts';
import { type Environment, type LogLevels, readSettings } from './settings.ts';
import { SidecarLink } from './sidecar-link.ts';
import { followTokenFile, type TokensHandler } from './token-file.ts';

/**
 * How long a missing member has to come back. It covers a lost session, and a replacement that has
 * to wait for its container.
 */
const DEFAULT_GRACE_MS = 60_000;

/** How long `close` waits for the last report and answer. It must not wait out a failover. */
const FLUSH_MS = 2000;

export interface WorkerOptions {
  /** The variables to read in place of `process.env`. */
  env?: Environment;
  /** How long a silent process keeps its rank and its groups live. 10 s by default. */
  sessionTimeoutMs?: number;
  /** Told of outages, a line each. By default nothing is printed. */
  log?: (line: string) => void;
}

/** A rank that this process has taken. */
export interface Registration {
  readonly rank: number;
  /** Whether ZooKeeper confirms the rank now. It becomes true again by itself, unless `lost`. */
  readonly held: boolean;
  /** Aborts with a `ClaimError` once the rank is another's for good. */
  readonly lost: AbortSignal;
  /** Takes the address down. The rank stays reserved for this instance and name. */
  release(): Promise<void>;
}

/** The process that has a rank. */
export interface Peer {
  rank: number;
  address: string;
  instance: string;
  attempt: number;
  pid?: number;
}

/** This process's membership of a group. */
export interface Membership {
  /**
   * Leaves the group, and resolves once ZooKeeper has that. A member that goes without it counts as
   * crashed.
   */
  leave(options?: { signal?: AbortSignal }): Promise<void>;
}

export interface ListenOptions {
  onMessage?: MessageHandler;
  onLogLevels?: (levels: LogLevels) => unknown;
}

/**
 * A process in a container that Herdwick started. Its calls outlast any outage, until their
 * signal aborts or the worker is closed.
 *
 * @example
 * const worker = new Worker();
 * const { rank } = await worker.register({ address: `${worker.address}:${process.env.PORT_HTTP}` });
 * const chief = await worker.waitForRank(0);
 * await worker.close();
 */
export class Worker {
  readonly app: string;
  readonly run: string;
  readonly role: string;
  readonly index: number;
  /** The role's number of instances at this container's launch. */
  readonly count: number;
  readonly instance: string;
  readonly attempt: number;
  readonly host: string;
  /** Where peers reach this container, with no port. */
  readonly address: string;
  /** Aborts when the sidecar says that this container is no longer live, or refuses its token. */
  readonly dismissed: AbortSignal;

  readonly #link: SidecarLink;
  readonly #progress: ProgressSender;
  readonly #access?: RunAccess;
  readonly #log: (line: string) => void;
  readonly #closing = new AbortController();
  readonly #abandon = new AbortController();
  readonly #specLogLevels: LogLevels;
  readonly #tokenFile?: string;
  #logLevels: LogLevels;
  #receiving?: Promise<void>;
  #closed?: Promise<void>;

  constructor({ env = process.env, sessionTimeoutMs, log = () => {} }: WorkerOptions = {}) {
    const settings = readSettings(env);
    this.app = settings.app;
    this.run = settings.run;
    this.role = settings.role;
    this.index = settings.index;
    this.count = settings.count;
    this.instance = settings.instance;
    this.attempt = settings.attempt;
    this.host = settings.host;
    this.address = settings.address;
    this.#logLevels = settings.logLevels;
    this.#specLogLevels = settings.specLogLevels;
    this.#tokenFile = settings.tokenFile;
    this.#log = log;
    this.#link = new SidecarLink(settings.sidecar, settings.token, log);
    this.#progress = new ProgressSender(this.#link, this.#abandon.signal, log);
    this.dismissed = this.#link.dismissed;

    const { zookeeper: connect, zookeeperAuth: auth } = settings;
    if (!connect) return;
    const session = new Session({ connect, auth, timeoutMs: sessionTimeoutMs, log });
    this.#access = { session, paths: runPaths(settings), acl: leafAcl(auth) };
    watchData(session, sidecarPaths(settings.cluster).active, (data) =>
      this.#link.follow(decode(ActiveSidecar, data)?.url),
    );
  }

  /** The log levels by logger, with `root` for all. They change only after `listen`. */
  get logLevels(): LogLevels {
    return this.#logLevels;
  }

  /** Takes a rank and publishes an address under it. `name` tells a container's processes apart. */
  async register(options: {
    address: string;
    name?: string;
    signal?: AbortSignal;
  }): Promise<Registration> {
    const { address, name, signal } = options;
    const access = this.#accessFor('register');
    if (!Registrant.shape.address.safeParse(address).success) {
      throw new RangeError(`address must be text of 1 to ${MAX_ADDRESS_CHARS} characters.`);
    }
    const recipe = new RankRecipe(access, this.#identity(name), { address, pid: process.pid });
    const claim = await Claim.make(access, recipe, signal);
    return {
      rank: recipe.rank!,
      get held() {
        return claim.held;
      },
      lost: claim.lost,
      release: () => claim.release(),
    };
  }

  /** Returns the process that has a rank now, if any does. */
  async lookup(rank: number, options: { signal?: AbortSignal } = {}): Promise<Peer | undefined> {
    const access = this.#accessFor('lookup');
    const registrant = await registrantOf(access, checkRank(rank), options.signal);
    return registrant && peerOf(rank, registrant);
  }

  /** Waits until some process has a rank, and returns it. */
  async waitForRank(rank: number, options: { signal?: AbortSignal } = {}): Promise<Peer> {
    const access = this.#accessFor('waitForRank');
    return peerOf(rank, await awaitRegistrant(access, checkRank(rank), options.signal));
  }

  /**
   * Joins a group. `name` tells a container's processes apart.
   *
   * @example
   * const membership = await worker.join('trainers');
   * await train();
   * await membership.leave();
   */
  async join(
    group: string,
    { name, signal }: { name?: string; signal?: AbortSignal } = {},
  ): Promise<Membership> {
    const access = this.#accessFor('join');
    const recipe = new MemberRecipe(access, checkName('group', group), this.#identity(name));
    const claim = await Claim.make(access, recipe, signal);
    let left = false;
    return {
      async leave(options = {}) {
        if (left) return;
        await claim.stop();
        await recipe.markLeft(options.signal);
        await claim.release();
        left = true;
      },
    };
  }

  /**
   * Waits until at least `expect` members have joined and all have gone. One that went without
   * leaving has `graceMs` to come back, itself or as its next attempt: a minute by default.
   */
  async emptied(
    group: string,
    options: { expect: number; graceMs?: number; signal?: AbortSignal },
  ): Promise<Emptied> {
    const access = this.#accessFor('emptied');
    const { expect, graceMs = DEFAULT_GRACE_MS, signal } = { ...options };
    if (!Number.isInteger(expect) || expect < 0) {
      throw new RangeError('expect must be the number of members that will join.');
    }
    if (typeof graceMs !== 'number' || !(graceMs >= 0)) {
      throw new RangeError('graceMs must be a number of 0 or more.');
    }
    return awaitEmptied(access, checkName('group', group), { expect, graceMs, signal });
  }

  /** Returns the run's ready containers, sorted by role and index. */
  async endpoints(options: { role?: string; signal?: AbortSignal } = {}): Promise<ReadyEndpoint[]> {
    const { value } = await endpointChanges(this.#accessFor('endpoints'), options).next();
    return value.endpoints;
  }

  /** Yields the endpoints now, and after each change. */
  watchEndpoints(
    options: { role?: string; signal?: AbortSignal } = {},
  ): AsyncGenerator<EndpointChange, never> {
    return endpointChanges(this.#accessFor('watchEndpoints'), options);
  }

  /** Takes running totals and returns at once. The latest reach the sidecar in the background. */
  progress(progress: Progress): void {
    this.#closing.signal.throwIfAborted();
    this.#progress.report(progress);
  }

  /**
   * Starts to take the container's messages, one at a time. Only one of its processes should.
   *
   * @example
   * worker.listen({ onMessage: ({ name }) => (name === 'checkpoint' ? save() : undefined) });
   */
  listen({ onMessage, onLogLevels }: ListenOptions = {}): void {
    this.#closing.signal.throwIfAborted();
    if (this.#receiving) throw new Error('This worker is already listening.');
    const handle: MessageHandler = async (message, signal) => {
      if (message.name === LOG_LEVELS) {
        this.#logLevels = changedLevels(this.#logLevels, this.#specLogLevels, message.options);
        return void (await onLogLevels?.(this.#logLevels));
      }
      if (!onMessage) throw new Error(`${this.instance} takes no messages but ${LOG_LEVELS}.`);
      return onMessage(message, signal);
    };
    const [stop, abandon] = [this.#closing.signal, this.#abandon.signal];
    this.#receiving = receive({ link: this.#link, handle, stop, abandon, log: this.#log });
  }

  /**
   * Returns the present value of one of the container's secrets, by the secret's name and not its
   * variable's. The message `secrets-changed` says when to ask again.
   */
  async secret(name: string, options: { signal?: AbortSignal } = {}): Promise<string> {
    const closing = this.#closing.signal;
    const signal = options.signal ? AbortSignal.any([closing, options.signal]) : closing;
    return this.#link.call({ path: `/v1/secrets/${encodeURIComponent(name)}`, signal });
  }

  /**
   * Calls `handler` with the path of the container's Hadoop token file each time that it has been
   * replaced, and again later if that throws. Where there is no such file, it is never called.
   */
  onTokens(handler: TokensHandler): void {
    const stop = this.#closing.signal;
    stop.throwIfAborted();
    if (this.#tokenFile) void followTokenFile(this.#tokenFile, handler, stop, this.#log);
  }

  /** Lets the process exit. It leaves no group: a member that has finished calls `leave` first. */
  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      const reason = new Error('The worker is closed.');
      this.#closing.abort(reason);
      const timer = setTimeout(() => this.#abandon.abort(reason), FLUSH_MS);
      await Promise.all([this.#progress.flushed(), this.#receiving]);
      clearTimeout(timer);
      await this.#access?.session.close();
    })());
  }

  /** Returns the access to ZooKeeper, or throws an error that says why `method` cannot work. */
  #accessFor(method: string): RunAccess {
    this.#closing.signal.throwIfAborted();
    if (this.#access) return this.#access;
    throw new Error(
      `${method}() needs ZooKeeper, and HERDWICK_ZOOKEEPER is not set. ` +
        'Start the cluster with `herdwick sidecar --zookeeper HOSTS`, or give `run` that flag.',
    );
  }

  #identity(name?: string): Identity {
    const suffix = name === undefined ? '' : `.${checkName('name', name)}`;
    return { process: this.instance + suffix, attempt: this.attempt };
  }
}

function checkName(what: string, name: string): string {
  if (typeof name === 'string' && GROUP_NAME.test(name)) return name;
  throw new RangeError(`The ${what} must be 1 to 64 letters, digits, _ and -.`);
}

function checkRank(rank: number): number {
  if (Number.isInteger(rank) && rank >= 0 && rank < MAX_RANKS) return rank;
  throw new RangeError(`A rank is a whole number from 0 to ${MAX_RANKS - 1}.`);
}

function peerOf(rank: number, { address, process, attempt, pid }: Registrant): Peer {
  return { rank, address, instance: instanceOf(process), attempt, pid };
}
