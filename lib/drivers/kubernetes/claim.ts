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
import { Done, type ContainerDeps, type Step } from './steps.ts';

const NO_HOSTS = digest();

/** What a claim needs of its run. */
export interface ClaimDeps extends ContainerDeps {
  service: RunService;
  takenPorts: TakenPorts;
  apartness: Apartness;
  karpenter: Karpenter;
  /** The reference to a new pod's owner, if it can have one. */
  owner(): Promise<Settings | undefined>;
  /**
   * Returns the hosts that a request's pod must avoid, or nothing while the blacklist is not yet
   * known.
   */
  avoided(request: CommandOf<'request'>, adopted: boolean): string[] | undefined;
  /** Makes a pod when it is that role's turn, which includes the wait after a failure. */
  inTurn(role: string, create: Step): Promise<void>;
  changed(claim: Claim): void;
}

/** Everything under one pod name. It makes one call at a time, when its run calls `advance`. */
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
    private readonly deps: ClaimDeps,
  ) {
    this.since = deps.clock.elapsed();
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

  /** Whether the passing of time alone may change what it should do or say. */
  get needsPolling(): boolean {
    return !this.clean && (this.trouble !== undefined || (this.container?.needsPolling ?? true));
  }

  get #wanted(): CommandOf<'request'> | undefined {
    return this.#withdrawn ? undefined : this.#request;
  }

  ask(request: CommandOf<'request'>): void {
    [this.#request, this.#withdrawn] = [request, false];
  }

  /** Has its waiting pod deleted. This has no effect on a pod that is bound, or gets bound first. */
  withdraw(): void {
    this.#withdrawn = true;
  }

  /**
   * Takes a pod that this driver did not make. With an ending, the pod only has the name of a
   * container that is over.
   */
  adopt(pod: PodView, ending?: EventOf<'completed'>): void {
    this.#adopted = true;
    if (ending) {
      this.container = new Container(pod, true, this.deps);
      this.container.ending = ending;
      this.container.settle();
    }
    this.saw(pod);
  }

  saw(pod: PodView): void {
    if (pod.host && !this.container) {
      this.container = new Container(pod, this.#adopted, this.deps);
      this.since = this.deps.clock.elapsed();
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
    if (this.#busy || this.deps.closed.aborted) return;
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
    this.deps.changed(this);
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
    return this.#done.once(pod.version, () => this.deps.pods.deleteIfUnchanged(pod));
  }

  /**
   * Whether to give up on its ports. They may be with the instance's own last pod, so that is given
   * time to go.
   */
  #lacksPorts(pod: PodView): boolean {
    const { timing, clock, takenPorts } = this.deps;
    return clock.elapsed() - this.since >= timing.portWaitMs && takenPorts.giveUp(pod);
  }

  /**
   * Whether the pod avoids other hosts than it should. Its affinity cannot be changed, so that
   * takes a new pod.
   */
  #isMisplaced({ terms }: PodView): boolean {
    const avoided = this.#request && this.deps.avoided(this.#request, this.#adopted);
    return avoided !== undefined && digest(...avoided) !== terms.avoids;
  }

  /**
   * Only names rule out exactly the hosts to avoid, and only kinds let Karpenter add a node. So a pod
   * that finds no room by name is made again by kind, and after a while by name once more.
   */
  #needsOtherTerms({ terms: { avoids, byKind }, unschedulable }: PodView): boolean {
    const { karpenter, timing, clock } = this.deps;
    const now = clock.elapsed();
    if (byKind) {
      if (now - (this.#crowded ??= { avoids, at: now }).at < timing.byKindMs) return false;
    } else {
      if (!unschedulable || avoids === NO_HOSTS || !karpenter.seen) return false;
      this.#crowded = { avoids, at: now };
    }
    return true;
  }

  /** Returns the kinds of node to avoid, or nothing while the hosts are to be ruled out by name. */
  #kindsOf(avoided: string[]): Kind[] | undefined {
    const { nodes, timing, clock } = this.deps;
    const { avoids, at = 0 } = this.#crowded ?? {};
    const crowded = avoids === digest(...avoided) && clock.elapsed() - at < timing.byKindMs;
    return crowded ? nodes.kindsOf(avoided) : undefined;
  }

  async #create(): Promise<void> {
    const { deps } = this;
    // Whoever deleted it may well do so again.
    if (this.#vanishings > 0) await this.#backOff(this.#vanishings);
    await deps.inTurn(this.role, () =>
      this.#makePod().catch((error) => {
        this.#note(error);
        throw error;
      }),
    );
  }

  async #makePod(): Promise<void> {
    const { deps } = this;
    const asked = this.#wanted;
    const named =
      asked !== undefined && wantsStableName(asked) && (await deps.service.isAvailable());
    const owner = asked && (await deps.owner());
    // Older versions of Karpenter pass over a pod that so much as prefers a node by name.
    const unhinted = asked?.relax && asked.hosts.length > 0 && (await deps.karpenter.find());
    // The request may have been withdrawn during those waits.
    if (!asked || !this.#wanted || this.pod) return;
    this.#adopted = false;
    const request = deps.takenPorts.amend(unhinted ? { ...asked, hosts: [] } : asked);
    const avoided = deps.avoided(request, false) ?? [];
    const [kinds, shares] = [this.#kindsOf(avoided), deps.apartness.needsExemption(request)];
    await deps.pods.create(this.name, { request, avoided, kinds, shares, owner, named });
  }

  #backOff(times: number): Promise<void> {
    const { clock, closed } = this.deps;
    return pause(clock, retryDelayMs(clock, times), closed);
  }

  #note(error: unknown): void {
    this.trouble = `A call to Kubernetes failed: ${sentence(error)}`;
  }
}
