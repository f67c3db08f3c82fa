// One request and its pod, which is made, and made again, until it is bound and becomes a container.
import { pause, retryDelayMs } from '../../base/clock.ts';
import type { CommandOf, EventOf } from '../../protocol/rm.ts';
import { sentence } from '../kit/sentence.ts';
import type { Apartness } from './apartness.ts';
import { Container } from './container.ts';
import type { Karpenter } from './karpenter.ts';
import { digest } from './names.ts';
import type { Kind } from './nodes.ts';
import type { Settings } from './overlay.ts';
import type { PodView } from './pod-view.ts';
import type { TakenPorts } from './ports.ts';
import type { RunService } from './run-service.ts';
import { wantsStableName } from './stable-names.ts';
import { Done, type Means, type Step } from './steps.ts';

const NO_HOSTS = digest();

export interface Surroundings extends Means {
  service: RunService;
  takenPorts: TakenPorts;
  apartness: Apartness;
  karpenter: Karpenter;
  /** The reference to a new pod's owner, if it can have one. */
  owner(): Promise<Settings | undefined>;
  /** Nothing while the blacklist is not yet known. */
  avoided(request: CommandOf<'request'>, adopted: boolean): string[] | undefined;
  /** Makes a pod when it is that role's turn, which includes the wait after a failure. */
  inTurn(role: string, create: Step): Promise<void>;
  changed(claim: Claim): void;
}

export class Claim {
  container?: Container;
  /** Why the last call failed. */
  trouble?: string;
  /** When it began to wait for a node, or on it. */
  since: number;
  #waiting?: PodView;
  #request?: CommandOf<'request'>;
  #withdrawn = false;
  #adopted = false;
  /** How often its waiting pod went, unasked. */
  #vanishings = 0;
  /** We have asked for its waiting pod to go. The watch may show that before the reply comes. */
  #dismissed = false;
  /** The digest of hosts that its pod ruled out by name and found no room beside, and when. */
  #crowded?: { avoids: string; at: number };
  #busy = false;
  #failures = 0;
  readonly #done = new Done();

  constructor(
    readonly name: string,
    readonly requestId: string,
    readonly role: string,
    private readonly around: Surroundings,
  ) {
    this.since = around.clock.elapsed();
  }

  get pod(): PodView | undefined {
    return this.container?.pod ?? this.#waiting;
  }

  get live(): Container | undefined {
    return this.container?.ending ? undefined : this.container;
  }

  /** Nothing of it is left to wait for. */
  get clean(): boolean {
    return this.container?.clean ?? (!this.#waiting && !this.#busy && !this.#wanted);
  }

  get forgettable(): boolean {
    return this.clean && (this.container?.gone ?? true);
  }

  /** The passing of time may change what it should do or say. */
  get restless(): boolean {
    return !this.clean && (this.trouble !== undefined || (this.container?.restless ?? true));
  }

  get #wanted(): CommandOf<'request'> | undefined {
    return this.#withdrawn ? undefined : this.#request;
  }

  ask(request: CommandOf<'request'>): void {
    [this.#request, this.#withdrawn] = [request, false];
  }

  /** Has no effect on a pod that is bound, or gets bound first. */
  withdraw(): void {
    this.#withdrawn = true;
  }

  /** With an ending, the pod only has the name of a container that is over. */
  adopt(pod: PodView, ending?: EventOf<'completed'>): void {
    this.#adopted = true;
    if (ending) {
      this.container = new Container(pod, true, this.around);
      this.container.ending = ending;
      this.container.settle();
    }
    this.saw(pod);
  }

  saw(pod: PodView): void {
    if (pod.host && !this.container) {
      this.container = new Container(pod, this.#adopted, this.around);
      this.since = this.around.clock.elapsed();
    }
    this.#waiting = this.container ? undefined : pod;
    this.container?.saw(pod);
  }

  lost(last: PodView): void {
    this.saw(last);
    if (this.container) return this.container.lost(last);
    this.#waiting = undefined;
    if (!this.#dismissed) this.#vanishings++;
    this.#dismissed = false;
    this.#done.clear();
  }

  advance(): void {
    if (this.#busy || this.around.closed.aborted) return;
    const step = this.container ? this.container.next() : this.#next();
    if (step) void this.#take(step);
    else this.trouble = undefined;
  }

  async #take(step: Step): Promise<void> {
    this.#busy = true;
    try {
      await step();
      this.#failures = 0;
    } catch (error) {
      this.#note(error);
      await this.#backOff(++this.#failures);
    }
    this.#busy = false;
    this.around.changed(this);
  }

  #next(): Step | undefined {
    const pod = this.#waiting;
    if (!pod) return this.#wanted && (() => this.#create());
    const unwanted =
      this.#withdrawn ||
      pod.ending ||
      this.#isMisplaced(pod) ||
      this.#lacksPorts(pod) ||
      this.#needsOtherTerms(pod);
    if (!unwanted || pod.removal) return undefined;
    this.#dismissed = true;
    return this.#done.once(pod.version, () => this.around.pods.deleteIfUnchanged(pod));
  }

  /** The ports' holder may be the instance's own last pod, so it is given time to go. */
  #lacksPorts(pod: PodView): boolean {
    const { timing, clock, takenPorts } = this.around;
    return clock.elapsed() - this.since >= timing.portWaitMs && takenPorts.giveUp(pod);
  }

  /** A pod's affinity cannot be changed, so a new blacklist takes a new pod. */
  #isMisplaced({ terms }: PodView): boolean {
    const avoided = this.#request && this.around.avoided(this.#request, this.#adopted);
    return avoided !== undefined && digest(...avoided) !== terms.avoids;
  }

  /**
   * Only names rule out exactly the hosts to avoid, and only kinds let Karpenter add a node. So a pod
   * that finds no room by name is made again by kind, and after a while by name once more.
   */
  #needsOtherTerms({ terms: { avoids, byKind }, unschedulable }: PodView): boolean {
    const { karpenter, timing, clock } = this.around;
    const now = clock.elapsed();
    if (byKind) {
      if (now - (this.#crowded ??= { avoids, at: now }).at < timing.byKindMs) return false;
    } else {
      if (!unschedulable || avoids === NO_HOSTS || !karpenter.seen) return false;
      this.#crowded = { avoids, at: now };
    }
    return true;
  }

  /** Gives nothing while the hosts are to be ruled out by name. */
  #kindsOf(avoided: string[]): Kind[] | undefined {
    const { nodes, timing, clock } = this.around;
    const { avoids, at = 0 } = this.#crowded ?? {};
    const crowded = avoids === digest(...avoided) && clock.elapsed() - at < timing.byKindMs;
    return crowded ? nodes.kindsOf(avoided) : undefined;
  }

  async #create(): Promise<void> {
    const { around } = this;
    // Whoever deleted it may well do so again.
    if (this.#vanishings > 0) await this.#backOff(this.#vanishings);
    await around.inTurn(this.role, () =>
      this.#makePod().catch((error) => {
        this.#note(error);
        throw error;
      }),
    );
  }

  async #makePod(): Promise<void> {
    const { around } = this;
    const asked = this.#wanted;
    const named =
      asked !== undefined && wantsStableName(asked) && (await around.service.isAvailable());
    const owner = asked && (await around.owner());
    // Older versions of Karpenter pass over a pod that so much as prefers a node by name.
    const unhinted = asked?.relax && asked.hosts.length > 0 && (await around.karpenter.find());
    // The request may have been withdrawn during those waits.
    if (!asked || !this.#wanted || this.pod) return;
    this.#adopted = false;
    const request = around.takenPorts.amend(unhinted ? { ...asked, hosts: [] } : asked);
    const avoided = around.avoided(request, false) ?? [];
    const [kinds, shares] = [this.#kindsOf(avoided), around.apartness.needsExemption(request)];
    await around.pods.create(this.name, { request, avoided, kinds, shares, owner, named });
  }

  #backOff(times: number): Promise<void> {
    const { clock, closed } = this.around;
    return pause(clock, retryDelayMs(clock, times), closed);
  }

  #note(error: unknown): void {
    this.trouble = `A call to Kubernetes failed: ${sentence(error)}`;
  }
}
