// One request, its pod, and the container that the pod becomes. Commands and the pod's changes only
// set fields. `advance` then compares what is wanted with what is, and makes one call at a time.
import { pause, retryDelayMs, systemClock } from '../../protocol/clock.ts';
import type { RunListener } from '../../protocol/driver.ts';
import type { CommandOf, EventOf } from '../../protocol/rm.ts';
import { sentence } from '../sentence.ts';
import { hasStatus } from './api/client.ts';
import { Deadlines } from './deadlines.ts';
import { DELETED, type Ending } from './endings.ts';
import { launchSecrets } from './launch.ts';
import type { Logs } from './logs.ts';
import { graceSeconds } from './manifest.ts';
import { digest } from './names.ts';
import { News } from './news.ts';
import type { Nodes } from './nodes.ts';
import type { PodView } from './pod-view.ts';
import type { Pods } from './pods.ts';
import type { Timing } from './timing.ts';

/** A kubelet's cache may not have had the Secret at the first nudge. */
const NUDGE_AGAIN_MS = [1000, 2000, 4000];

type Step = () => Promise<unknown>;

/** What a claim needs of its run. */
export interface Surroundings {
  listener: RunListener;
  pods: Pods;
  nodes: Nodes;
  logs: Logs;
  timing: Timing;
  closed: AbortSignal;
  /** Nothing while the blacklist is not yet known. */
  avoided(request: CommandOf<'request'>, adopted: boolean): string[] | undefined;
  /** Runs a call that makes a pod, when it is that role's turn. It includes the wait after a failure. */
  inTurn(role: string, create: Step): Promise<void>;
  changed(claim: Claim): void;
}

export class Claim {
  /** The last that was seen of it. */
  pod?: PodView;
  ending?: EventOf<'completed'>;
  /** Why the last call failed. */
  trouble?: string;
  /** When it began to wait for what it waits for now. */
  since = Date.now();
  #request?: CommandOf<'request'>;
  #withdrawn = false;
  #adopted = false;
  #gone = false;
  /** Its ending is stored, or nobody is left to store it. */
  #settled = false;
  #launched = false;
  #secrets?: object[];
  #nudgesAt: number[] = [];
  #graceSeconds = Infinity;
  /** The driver's own reason to end it. It is reported once the pod can no longer start. */
  #verdict?: Ending;
  /** The calls that have been made for this pod, and need not be made again. */
  #done = new Set<string>();
  #busy = false;
  #failures = 0;
  readonly #news: News;
  readonly #deadlines: Deadlines;

  constructor(
    readonly name: string,
    readonly requestId: string,
    readonly role: string,
    private readonly around: Surroundings,
  ) {
    this.#news = new News((event) => around.listener.report(event));
    this.#deadlines = new Deadlines(around.timing, around.nodes);
  }

  get live(): boolean {
    return this.pod?.host !== undefined && !this.ending;
  }

  get launched(): boolean {
    return this.#launched || this.pod?.nudged === true || this.pod?.startedAt !== undefined;
  }

  /** Nothing of it is left to wait for. An ended pod may linger, on a node that is away. */
  get clean(): boolean {
    if (this.ending) return this.#done.has('clean up');
    return !this.pod && !this.#busy && (this.#withdrawn || !this.#request);
  }

  get forgettable(): boolean {
    return this.clean && (!this.pod || this.#gone);
  }

  /** The passing of time may change what it should do or say. */
  get restless(): boolean {
    const { startedAt, removal } = this.pod ?? {};
    return !this.clean && Boolean(this.trouble || (!this.ending && (!startedAt || removal)));
  }

  ask(request: CommandOf<'request'>): void {
    [this.#request, this.#withdrawn] = [request, false];
  }

  /** Has no effect on a pod that is bound, or gets bound first. */
  withdraw(): void {
    this.#withdrawn = true;
  }

  adopt(pod: PodView): void {
    this.#adopted = true;
    this.#news.assumeKnown(pod);
    this.saw(pod);
  }

  saw(pod: PodView): void {
    if (this.pod?.uid !== pod.uid) this.#done.clear();
    if (this.pod?.host !== pod.host) this.since = Date.now();
    [this.pod, this.#gone] = [pod, false];
    if (!pod.host || this.ending) return;
    this.#news.tell(pod);
    if (pod.removal && !pod.ending) void this.around.logs.keep(pod);
    if (pod.ending) this.#end(this.#verdict ?? pod.ending);
  }

  lost(last: PodView): void {
    if (!last.host && !this.ending) return void (this.pod = undefined);
    this.saw(last);
    this.#gone = true;
    this.#end(this.#verdict ?? last.removal?.ending ?? DELETED);
  }

  launch(command: CommandOf<'launch'>): void {
    const { pod } = this;
    if (pod?.startedAt !== undefined) {
      this.#news.repeatStart();
      return this.#news.tell(pod);
    }
    if (!pod || this.#launched) return;
    [this.#launched, this.since] = [true, Date.now()];
    try {
      this.#secrets = launchSecrets(command, pod.terms, (name) =>
        this.around.listener.secret(name),
      );
    } catch (error) {
      this.#verdict = { cause: 'start-failed', message: (error as Error).message };
    }
  }

  /** With no grace given, the pod's own holds. */
  release(graceMs = Number.MAX_SAFE_INTEGER): void {
    this.#graceSeconds = Math.min(this.#graceSeconds, graceSeconds(graceMs));
  }

  settle(): void {
    this.#settled = true;
  }

  advance(): void {
    const { pod } = this;
    if (pod?.host && !this.ending) {
      const lost = this.#deadlines.lossOf(pod);
      if (lost) this.#end(lost);
      this.#verdict ??= this.#deadlines.failureOf(pod);
    }
    const step = this.#busy || this.around.closed.aborted ? undefined : this.#next();
    if (step) void this.#take(step);
    else if (!this.#busy) this.trouble = undefined;
  }

  async #take(step: Step): Promise<void> {
    this.#busy = true;
    try {
      await step();
      this.#failures = 0;
    } catch (error) {
      this.#note(error);
      await pause(systemClock, retryDelayMs(systemClock, ++this.#failures), this.around.closed);
    }
    this.#busy = false;
    this.around.changed(this);
  }

  #next(): Step | undefined {
    const { pod } = this;
    const { pods, logs } = this.around;
    if (!pod) return this.#request && !this.#withdrawn ? () => this.#create() : undefined;
    if (this.ending)
      return this.#settled ? this.#once('clean up', () => this.#cleanUp(pod)) : undefined;
    if (!pod.host) {
      const unwanted = this.#withdrawn || pod.ending || this.#isMisplaced(pod);
      if (!unwanted || pod.removal) return undefined;
      return this.#once(`withdraw ${pod.version}`, () => pods.withdraw(pod));
    }
    const verdict = this.#verdict;
    if (verdict) return () => pods.delete(pod, graceSeconds(0)).then(() => this.#end(verdict));
    const grace = this.#graceSeconds;
    if (grace < Infinity) {
      return this.#once(`delete ${grace}`, async () => {
        await logs.keep(pod);
        await pods.delete(pod, grace < graceSeconds(Number.MAX_SAFE_INTEGER) ? grace : undefined);
      });
    }
    if (pod.removal) return undefined;
    if (this.#secrets) return () => this.#deliver(pod);
    const due = pod.wait?.on === 'launch' && (this.#nudgesAt[0] ?? Infinity) <= Date.now();
    return due ? () => pods.nudge(pod).then(() => this.#nudgesAt.shift()) : undefined;
  }

  /** The watch may take a while to show that a call has had its effect. */
  #once(key: string, step: Step): Step | undefined {
    return this.#done.has(key) ? undefined : () => step().then(() => this.#done.add(key));
  }

  /** A pod's affinity cannot be changed, so a new blacklist takes a new pod. */
  #isMisplaced({ terms }: PodView): boolean {
    const avoided = this.#request && this.around.avoided(this.#request, this.#adopted);
    return avoided !== undefined && digest(...avoided) !== terms.avoids;
  }

  #create(): Promise<void> {
    return this.around.inTurn(this.role, async () => {
      const request = this.#request;
      if (!request || this.#withdrawn || this.pod) return;
      this.#adopted = false;
      await this.around.pods
        .create(request, this.around.avoided(request, false) ?? [])
        .catch((error) => {
          this.#note(error);
          throw error;
        });
    });
  }

  async #deliver(pod: PodView): Promise<void> {
    try {
      await this.around.pods.createSecrets(pod, this.#secrets ?? []);
      await this.around.pods.nudge(pod);
      this.#nudgesAt = NUDGE_AGAIN_MS.map((ms) => Date.now() + ms);
    } catch (error) {
      if (!hasStatus(error, 400, 413, 422)) throw error;
      const message = `Kubernetes refused its launch: ${sentence(error)}`;
      this.#verdict = { cause: 'start-failed', message };
    }
    this.#secrets = undefined;
  }

  async #cleanUp(pod: PodView): Promise<void> {
    const { pods, logs } = this.around;
    // An earlier driver may have made them, and died before its nudge.
    if (this.launched || this.#adopted) await pods.deleteSecrets(pod);
    if (this.#gone || pod.removal) return;
    await logs.keep(pod);
    await pods.delete(pod);
  }

  #end(ending: Ending): void {
    if (this.ending) return;
    const down = ending.cause === 'preempted' && this.around.nodes.isDown(this.pod?.host ?? '');
    this.#secrets = undefined;
    this.ending = { type: 'completed', container: this.name, ...ending };
    if (down) this.ending.cause = 'host-lost';
    this.around.listener.report(this.ending);
  }

  #note(error: unknown): void {
    this.trouble = `A call to Kubernetes failed: ${sentence(error)}`;
  }
}
