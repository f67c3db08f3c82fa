// One run's conversation with the functions: events go in order, with one call in flight, and the
// commands in each reply go to the driver.
import { type Clock, pause, retryDelayMs } from '../../base/clock.ts';
import type { Driver, DriverCommand, DriverRun, Resumption } from '../../protocol/driver.ts';
import { isProblem, type Problem } from '../../protocol/problem.ts';
import { Command, type RmEvent, type RunRef } from '../../protocol/rm.ts';
import type { Outage } from '../outage.ts';
import { keptWorkerKeys, Rotation, WORKER_KEY_PREFIX } from '../secrets/rotation.ts';
import { RunSecrets, SECRET_PREFIX } from '../secrets/run-secrets.ts';
import type { Seal } from '../secrets/seal.ts';
import type { SecretFolder } from '../secrets/secret-folder.ts';
import { describe, type Page, type Webhooks } from '../webhooks.ts';
import { runCredentialOf, ZOOKEEPER_PREFIX } from '../workers/run-credential.ts';
import { RunWorkers, tryAgain } from '../workers/run-workers.ts';
import type { Worker, WorkerTokens } from '../workers/worker-tokens.ts';
import { CheckpointCopy, type Entry, readCheckpoint } from './checkpoint.ts';
import { Drains } from './drains.ts';
import { LaunchGate, type Obstacle } from './launch-gate.ts';
import { Outbox } from './outbox.ts';
import { ReasonPacer } from './reason-pacer.ts';
import { Recollection } from './recollection.ts';

/** Keeps a call short, and its body small even if every event carries the end of a stderr. */
const MAX_BATCH = 1000;

/** Before the open commands are fetched again, after the driver threw on one. */
const REDO_MS = 5000;

/** Of the checkpoint's entries that are the sidecar's, and not the driver's. */
const OWN_PREFIXES = [SECRET_PREFIX, WORKER_KEY_PREFIX, ZOOKEEPER_PREFIX];

const KNOWN_TYPES = new Set<unknown>(Command.options.map((option) => option.shape.type.value));

/** A run's presence in ZooKeeper. */
export interface Publication {
  /** What the run's containers need in order to find it, and to write there. */
  env: Record<string, string>;
  /** After each call: the events that it stored, and the commands in its reply. */
  exchanged(events: readonly RmEvent[], commands: readonly Command[], reset: boolean): void;
}

export interface LinkContext {
  driver: Driver;
  webhooks: Webhooks;
  seal: Seal;
  tokens: WorkerTokens;
  secrets?: SecretFolder;
  clock: Clock;
  outage: Outage;
  /** Nothing is sent until there is one. */
  epoch?: number;
  /** No more commands are taken, and no call is retried. */
  closing: AbortSignal;
  /** Calls in flight are given up. */
  closed: AbortSignal;
  log(message: string): void;
  launchEnv(worker: Worker): Record<string, string>;
  publisher?: {
    /** For the workers of a run that keeps none yet. `inUse`: it has containers already. */
    newCredential(run: RunRef, inUse: boolean): string;
    publish(run: RunRef, credential: string, report: (event: RmEvent) => void): Publication;
    /** The run is over. An earlier sidecar may have published it. */
    remove(run: RunRef): void;
  };
  fenced(): void;
  /** With a refusal, it was the functions that ended it, and not the RM. */
  ended(link: RunLink, refusal?: Problem): void;
  /** A reply has come from a commit that the link had not seen. */
  advanced(link: RunLink, commit: string): void;
  /** The run has asked for its first container. */
  wanted(link: RunLink): void;
  obstacleTo(link: RunLink): Obstacle | undefined;
}

/** The way back into step with a store that has lost commits. No command is taken meanwhile. */
interface Recovery {
  /** Names the inventory that the driver has been asked for. */
  asOf: string;
  inventory?: RmEvent;
  checkpointMended?: boolean;
}

export class RunLink {
  cursor?: string;
  /** The functions have asked for a container of this run, so it is its app's current one. */
  wanted = false;
  readonly gate: LaunchGate;
  readonly workers: RunWorkers;
  readonly #run: DriverRun;
  readonly #drains: Drains;
  readonly #reasons: ReasonPacer;
  readonly #secrets?: RunSecrets;
  #secretsResumed = false;
  /** Until the run needs no previous webhook secret. */
  #rotation?: Rotation;
  #keptWorkerKeys?: Promise<string[]>;
  readonly #outbox = new Outbox();
  readonly #recollection = new Recollection();
  readonly #checkpoint = new CheckpointCopy();
  /** Of the last reply. */
  lastCommit?: string;
  #recovery?: Recovery;
  /** When the last report with a time came, and how far the clock has been put back between such reports. */
  #reportedAt = 0;
  #putBackMs = 0;
  #batchLimit = MAX_BATCH;
  #callWanted = true;
  #resetWanted = false;
  #publication?: Publication;
  /** The workers' in ZooKeeper. It is known before the first events call. */
  #credential = '';
  /** What the pages of a reset have listed so far. */
  #listed?: { requests: Set<string>; blacklist: boolean };
  #pumping?: Promise<void>;
  #call?: Promise<void>;
  #cancelRedo?: () => void;
  #resumed?: (resumption: Resumption) => void;
  #lastComplaint?: string;
  #over = false;

  constructor(
    readonly ref: RunRef,
    private readonly context: LinkContext,
  ) {
    const previousKeys = context.tokens.previousKeys(ref);
    if (previousKeys.length > 0) this.#rotation = new Rotation(ref, previousKeys);
    this.workers = new RunWorkers(context.clock, {
      report: (event) => this.#report(event),
      stored: () => this.#commit([]),
      newCredentials: async (call) => this.#run.newCredentials?.(call),
    });
    this.#drains = new Drains(context.clock, (release) => this.#execute(release));
    this.#reasons = new ReasonPacer(context.clock, (event) => this.#report(event));
    this.gate = new LaunchGate({
      obstacle: () => context.obstacleTo(this),
      launch: (command) => this.#carryOut(command),
      report: (event) => this.#queue([event]),
    });
    this.#secrets =
      context.secrets &&
      new RunSecrets(context.secrets, ref.app, context.clock, {
        report: (event) => this.#report(event),
        commit: (entries) => this.#commit(entries),
      });
    this.#run = context.driver.attach(ref, {
      report: (event) => this.#reasons.report(event),
      warn: (message) => this.#complain(message),
      commit: (entries) => this.#commit(entries),
      secret: (name) => {
        if (!this.#secrets) throw new Error('The sidecar has no folder of secrets.');
        return this.#secrets.read(name);
      },
      resume: () =>
        new Promise((resolve) => {
          this.#resumed = resolve;
          this.refresh();
        }),
    });
  }

  /** Asks for commands, with a call that starts after now. */
  refresh(): void {
    this.#callWanted = true;
    this.#pump();
  }

  /**
   * For a poll that listed the run, given the cursor `seen`. A call made since may have fetched the
   * commands already, and if not the next poll lists the run again. Resolves after one call at most.
   */
  async catchUp(seen: string | undefined): Promise<void> {
    if (!this.#pumping && this.cursor === seen) this.refresh();
    // The pump starts its call a microtask later.
    await Promise.resolve();
    await this.#call?.catch(() => {});
  }

  isLive(container: string): boolean {
    return this.#run.isLive(container);
  }

  /** Read once, and only if a worker comes with a token of a webhook secret that has been dropped. */
  keptWorkerKeys(): Promise<string[]> {
    return (this.#keptWorkerKeys ??= keptWorkerKeys(this.ref, this.context).catch((error) => {
      this.#keptWorkerKeys = undefined;
      throw tryAgain(`${describe(error)}.`);
    }));
  }

  /** Once closing: resolves when the pending events are stored, or a call has failed. */
  async flush(): Promise<void> {
    this.#cancelRedo?.();
    this.workers.close();
    this.#drains.close();
    this.#reasons.close();
    this.#secrets?.close();
    await this.#pumping;
  }

  #report(event: RmEvent): void {
    if (this.#over) return;
    if (event.type === 'completed') {
      this.workers.ending(event.container);
      this.#drains.drop(event.container);
    }
    this.#secrets?.observe(event);
    this.#recollection.heard(event);
    const recovery = this.#recovery;
    if (
      event.type !== 'inventory' ||
      !recovery ||
      recovery.inventory ||
      event.asOf !== recovery.asOf
    ) {
      return this.#queue([this.gate.heard(event)]);
    }
    const events = this.#recollection.around(event);
    recovery.inventory = events.find(({ type }) => type === 'inventory');
    this.#queue(events);
  }

  #queue(events: RmEvent[]): void {
    for (const event of events) this.#outbox.report(this.#inOrder(event));
    this.#pump();
  }

  /** The functions drop a report whose time is before the last, as it would be if the clock were put back. */
  #inOrder(event: RmEvent): RmEvent {
    if ((event.type !== 'ready' && event.type !== 'hosts') || event.at === undefined) return event;
    const now = this.context.clock.now();
    this.#putBackMs += Math.max(0, this.#reportedAt - now);
    this.#reportedAt = now;
    return this.#putBackMs === 0 ? event : { ...event, at: event.at + this.#putBackMs };
  }

  #commit(entries: Entry[]): Promise<void> {
    this.#checkpoint.wrote(entries);
    this.#rotation?.wrote(entries);
    const sealed = entries.map(([key, text]) => ({
      key,
      value: text === undefined ? undefined : this.context.seal.close(this.ref, key, text),
    }));
    const stored = this.#outbox.commit(sealed);
    this.#pump();
    return stored;
  }

  #pump(): void {
    if (this.context.epoch !== undefined) this.#pumping ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    const { clock, closing, outage } = this.context;
    // Events that are reported together travel together.
    await Promise.resolve();
    let failures = 0;
    while (!this.#over && (!this.#outbox.empty || (this.#callWanted && !closing.aborted))) {
      try {
        await (this.#call = this.#send());
        failures = 0;
        outage.answered(this);
      } catch (error) {
        this.#callWanted = true;
        if (isProblem(error, 'not-found', 'wrong-run')) this.#end(error as Problem);
        else if (isProblem(error, 'stale-epoch')) {
          this.#over = true;
          this.context.fenced();
        } else if (closing.aborted) break;
        else if (isProblem(error, 'too-large') && this.#batchLimit > 1) this.#batchLimit >>= 1;
        else {
          outage.failed(this, error);
          await pause(clock, retryDelayMs(clock, ++failures), closing);
        }
      }
    }
    this.#pumping = undefined;
  }

  async #send(): Promise<void> {
    const { webhooks, epoch, closing, closed } = this.context;
    if (this.#secrets && !this.#secretsResumed) await this.#resumeSecrets(this.#secrets);
    if (this.context.publisher)
      this.#credential ||= await this.#findCredential(this.context.publisher);
    if (this.#recovery && !this.#recovery.checkpointMended) await this.#mend(this.#recovery);
    if (this.#resetWanted) this.cursor = undefined;
    this.#callWanted = this.#resetWanted = false;
    const { events, checkpoint, stored } = this.#outbox.peek(this.#batchLimit);
    const masked = this.#secrets?.masked(events) ?? events;
    const resealing = this.#rotation && true;
    const place = { ...this.ref, after: this.cursor, commit: this.lastCommit, epoch };
    const call = { ...place, events: masked, checkpoint, resealing };
    const page = await webhooks.events(call, closed);
    stored();
    this.#run.stored(events);
    const [rejected] = page.rejected;
    if (rejected) {
      const type = events[rejected.index]?.type;
      this.#complain(`The functions rejected an event (${type}): ${rejected.reason}`);
    }
    this.gate.stored(events);
    if (page.commit && page.commit !== this.lastCommit) this.context.advanced(this, page.commit);
    this.lastCommit = page.commit;
    if (events.some((event) => event.type === 'rm-ended')) this.#end();
    else if (page.wentBack || this.#recovery) this.#recover(page, events);
    else if (!closing.aborted) this.#take(page, events);
    // That call has fenced the sidecars before this one, so the checkpoint is ours to read.
    if (page.more || this.#over || closing.aborted) return;
    if (this.#rotation?.begun === false) await this.#rotate(this.#rotation);
    if (this.#resumed) await this.#resume();
  }

  /** Commands of the older state could double what runs, so none is taken before the inventory. */
  #recover({ cursor, more, wentBack, commands }: Page, stored: RmEvent[]): void {
    // A `finish` doubles nothing, and a driver that cannot reach its RM has no inventory to give.
    for (const command of commands.flatMap((raw) => this.#parse(raw) ?? [])) {
      if (command.type === 'finish') this.#execute(command);
    }
    this.cursor = cursor;
    this.#callWanted ||= more;
    if (wentBack) {
      this.context.log(`${this.ref.app}: The store has gone back. Sending an inventory.`);
      this.#recovery = { asOf: cursor };
      this.#callWanted = true;
      this.gate.restart();
      this.#run.reportInventory(cursor);
    } else if (stored.some((event) => event === this.#recovery?.inventory)) {
      this.#recovery = undefined;
      this.#callWanted = this.#resetWanted = true;
    }
  }

  async #mend(recovery: Recovery): Promise<void> {
    const { entries } = await readCheckpoint(this.ref, this.context);
    void this.#commit(this.#checkpoint.mending(entries));
    recovery.checkpointMended = true;
  }

  #rotate(rotation: Rotation): Promise<void> {
    return rotation.begin(this.context, async (entries) => {
      await this.#commit(entries);
      this.#rotation = undefined;
      // By this call the functions learn that the previous secrets can go.
      this.refresh();
    });
  }

  async #resume(): Promise<void> {
    const { queue, hasService, entries } = await readCheckpoint(this.ref, this.context);
    const checkpoint = new Map<string, string>();
    for (const [key, text] of entries) {
      if (OWN_PREFIXES.some((prefix) => key.startsWith(prefix))) continue;
      if (text === undefined) return this.#unsealable();
      checkpoint.set(key, text);
    }
    this.#checkpoint.resumed(entries);
    this.#resumed?.({ queue, hasService, checkpoint });
    this.#resumed = undefined;
  }

  /** Before the first events, among which may be the ending of an earlier sidecar's container. */
  async #resumeSecrets(secrets: RunSecrets): Promise<void> {
    const { entries } = await readCheckpoint(this.ref, this.context, SECRET_PREFIX);
    secrets.resume(entries);
    this.#secretsResumed = true;
  }

  #findCredential(publisher: NonNullable<LinkContext['publisher']>): Promise<string> {
    const choose = (inUse: boolean): string => publisher.newCredential(this.ref, inUse);
    return runCredentialOf(this.ref, this.context, choose, (entries) => void this.#commit(entries));
  }

  /** To begin afresh would double every container, so the driver is never told to go on. */
  #unsealable(): void {
    this.#resumed = undefined;
    const reason =
      "The sidecar cannot take this run up, as the run's checkpoint was sealed under another " +
      'HERDWICK_WEBHOOK_SECRET. Give it that one too, after its own and a comma.';
    this.#complain(reason);
    this.#report({ type: 'waiting', reason });
  }

  #take(page: Page, stored: RmEvent[]): void {
    this.#run.observe?.({ progress: page.progress, allHosts: page.allHosts });
    this.workers.pace(page.progressMs);
    if (page.reset) this.#listed = { requests: new Set(), blacklist: false };
    const commands = page.commands.flatMap((raw) => this.#parse(raw) ?? []);
    // Only now is it known that the run exists, and that it is ours. Its nodes go before its workers.
    this.#publication ??= this.context.publisher?.publish(this.ref, this.#credential, (event) =>
      this.#report(event),
    );
    this.#publication?.exchanged(stored, commands, page.reset);
    for (const command of commands) {
      if (command.type === 'request') this.#listed?.requests.add(command.request);
      if (command.type === 'blacklist' && this.#listed) this.#listed.blacklist = true;
      this.#execute(command);
    }
    this.cursor = page.cursor;
    if (page.more) {
      this.#callWanted = true;
      return;
    }
    if (this.#listed) {
      this.#run.retainRequests(this.#listed.requests);
      if (!this.#listed.blacklist) this.#execute({ type: 'blacklist', hosts: [] });
      this.#listed = undefined;
    }
    this.gate.review();
    if (!this.workers.caughtUp) this.#run.reportInventory(page.cursor);
    this.workers.caughtUp = true;
  }

  #parse(raw: unknown): Command | undefined {
    const { data } = Command.safeParse(raw);
    const type = (raw as { type?: unknown } | null)?.type;
    if (!data && KNOWN_TYPES.has(type)) this.#complain(`Ignored a malformed ${type} command.`);
    return data;
  }

  #execute(command: Command): void {
    if (command.type === 'message') return this.workers.deliver(command);
    if (!this.wanted && (command.type === 'request' || command.type === 'launch')) {
      this.wanted = true;
      this.context.wanted(this);
    }
    this.#recollection.ordered(command);
    if (command.type === 'launch') return this.gate.offer(command);
    if (command.type === 'release') {
      this.gate.drop(command.container);
      if (command.delayMs) return this.#drains.hold(command);
      this.#drains.drop(command.container);
    }
    this.#carryOut(command);
  }

  #carryOut(command: DriverCommand): void {
    try {
      if (command.type === 'launch') {
        const { container, env } = command;
        const secrets = [...new Set(Object.values(command.secrets ?? {}))];
        this.#secrets?.use(secrets);
        Object.assign(
          env,
          this.context.launchEnv({ ...this.ref, container, secrets }),
          this.#publication?.env,
        );
      }
      this.#run.execute(command);
    } catch (error) {
      this.#complain(`A ${command.type} command failed, and will be retried: ${describe(error)}`);
      this.#cancelRedo ??= this.context.clock.after(REDO_MS, () => {
        this.#cancelRedo = undefined;
        this.#resetWanted = true;
        this.refresh();
      });
    }
  }

  #complain(message: string): void {
    if (message !== this.#lastComplaint) this.context.log(`${this.ref.app}: ${message}`);
    this.#lastComplaint = message;
  }

  #end(refusal?: Problem): void {
    const { finish } = refusal ?? {};
    if (finish) this.#execute({ type: 'finish', state: finish, diagnostics: '' });
    this.#over = true;
    this.#cancelRedo?.();
    this.workers.close();
    this.#drains.close();
    this.#reasons.close();
    this.#secrets?.close();
    this.context.publisher?.remove(this.ref);
    this.context.outage.answered(this);
    this.#run.detach();
    this.context.ended(this, refusal);
    this.#outbox.abandon();
  }
}
