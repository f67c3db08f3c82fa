// Carries out one run's commands. Each pod has a claim, and this file keeps the claims.
import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { pause, retryDelayMs } from '../../base/clock.ts';
import type {
  DriverCommand,
  DriverRun,
  Outlook,
  RunListener,
  Unattached,
} from '../../protocol/driver.ts';
import type { CommandOf, EventOf, FinalState, RmEvent, RunRef } from '../../protocol/rm.ts';
import { Alarm } from '../kit/alarm.ts';
import { avoidedBy } from './affinity.ts';
import { Apartness } from './apartness.ts';
import { Claim, type Surroundings } from './claim.ts';
import type { Cluster } from './cluster.ts';
import type { Container } from './container.ts';
import { Gathering } from './gathering.ts';
import { HoldUps } from './hold-ups.ts';
import { podName } from './names.ts';
import { grantOf } from './news.ts';
import type { PodView } from './pod-view.ts';
import { TakenPorts } from './ports.ts';
import { RunHosts } from './run-hosts.ts';
import { RunService } from './run-service.ts';
import { Turns } from './turns.ts';

/** For commands that were on their way when the container ended. */
const KEPT_ENDINGS = 2000;

export class KubernetesRun implements DriverRun {
  /** By pod name, and by request. */
  readonly #claims = new Map<string, Claim>();
  readonly #requests = new Map<string, Claim>();
  readonly #changed = new Set<Claim>();
  readonly #restless = new Set<Claim>();
  /** Pods that nobody asked us for. They may be a successor's, until the functions answer us again. */
  readonly #strays = new Set<Claim>();
  readonly #endings = new LRUCache<string, EventOf<'completed'>>({
    // With `max`, every run would set all that room aside at once.
    maxSize: KEPT_ENDINGS,
    sizeCalculation: () => 1,
  });
  readonly #closing = new AbortController();
  readonly #around: Surroundings;
  readonly #alarm: Alarm;
  readonly #hosts: RunHosts;
  readonly #holdUps: HoldUps;
  /** What waits for a list of the run's pods. */
  #afterList: (() => void)[] = [];
  #listing = false;
  #blacklist: string[] = [];
  /** Every open command has come, so a waiting pod that no request names is nobody's. */
  #caughtUp = false;
  #finish?: FinalState;
  #endReported = false;
  #detached = false;
  #cancelReview?: () => void;

  constructor(
    private readonly cluster: Cluster,
    private readonly ref: RunRef,
    listener: RunListener,
    /** It is detached, and has no pod left. */
    private readonly emptied: () => void,
  ) {
    const { nodes, logs, timing, services } = cluster;
    const { clock } = cluster.client;
    const closed = this.#closing.signal;
    setMaxListeners(0, closed);
    this.#alarm = new Alarm(clock, closed);
    void this.#alarm.serve(() => this.#settle());
    const gathering = new Gathering(clock, (event) => {
      if (!closed.aborted && !this.#detached) listener.report(event);
    });
    // Nothing is passed on by then, but its timer must end.
    closed.addEventListener('abort', () => gathering.flush());
    const turns = new Turns(clock, closed, () => closed.aborted || gathering.expectMore());
    const report = (event: RmEvent): void => gathering.report(event);
    const warn = (text: string): void => listener.warn(text);
    const apartness = new Apartness();
    this.#around = {
      nodes,
      logs,
      timing,
      clock,
      closed,
      listener: { report, secret: (name) => listener.secret(name) },
      isBlind: () => cluster.trouble !== undefined,
      whyUnready: (pod) => cluster.probes.reasonFor(pod, warn),
      pods: cluster.podsOf(ref, closed),
      service: new RunService(services, ref, timing.serviceMs, clock, closed, warn),
      takenPorts: new TakenPorts(),
      apartness,
      karpenter: cluster.karpenter,
      owner: () => cluster.owner.reference(warn),
      avoided: (request, adopted) =>
        adopted && !this.#caughtUp
          ? undefined
          : avoidedBy(request, [...this.#blacklist, ...apartness.hostsUnseenBy(request)]),
      inTurn: (role, create) => turns.take(role, create),
      changed: (claim) => this.#touch(claim),
    };
    this.#holdUps = new HoldUps({ report, warn }, timing.noteworthyMs, clock);
    this.#hosts = new RunHosts(nodes, (host) => this.#live().some(({ pod }) => pod.host === host));
    report(this.#hosts.news() ?? { type: 'hosts', hosts: [], keepsApart: true });
    for (const pod of cluster.viewsOf(ref)) this.saw(pod);
    this.stir();
  }

  execute(command: DriverCommand): void {
    switch (command.type) {
      case 'request':
        return this.#ask(command);
      case 'cancel':
        return this.#each([this.#requests.get(command.request)], (claim) => claim.withdraw());
      case 'blacklist':
        this.#blacklist = command.hosts;
        return this.#each(this.#restless);
      case 'launch':
        return this.#order(command, (container) => container.launch(command));
      case 'release':
        return this.#order(command, (container) => container.release(command.graceMs));
      case 'finish':
        this.#finish ??= command.state;
        this.#each(this.#claims.values());
        return this.stir();
    }
  }

  observe({ allHosts }: Outlook): void {
    if (allHosts && this.#hosts.watchAll()) this.stir();
    this.#each(this.#strays, (claim) => claim.withdraw());
    this.#strays.clear();
  }

  retainRequests(open: ReadonlySet<string>): void {
    this.#caughtUp = true;
    this.#each(this.#claims.values(), (claim) => open.has(claim.requestId) || claim.withdraw());
  }

  reportInventory(asOf: string): void {
    this.#whenListed(() => {
      const containers = this.#live().map(({ pod }) => ({
        ...grantOf(pod),
        started: pod.startedAt !== undefined,
      }));
      this.#around.listener.report({ type: 'inventory', asOf, containers });
    });
  }

  stored(events: readonly RmEvent[]): void {
    for (const event of events) {
      const claim = event.type === 'completed' ? this.#claims.get(event.container) : undefined;
      if (!claim?.container?.ending) continue;
      claim.container.settle();
      this.#touch(claim);
    }
  }

  isLive(container: string): boolean {
    return this.#claims.get(container)?.live !== undefined;
  }

  detach(): void {
    this.#detached = true;
    this.#each(this.#claims.values());
    this.stir();
  }

  /** Its launched containers that are still live, once it is detached, if it was this store's. */
  leftBehind(stores: string[]): Unattached | undefined {
    const live = this.#detached ? this.#live().filter(({ launched }) => launched) : [];
    return live.some(({ pod }) => pod.store === undefined || stores.includes(pod.store))
      ? { ...this.ref, containers: live.map(({ pod }) => pod.name) }
      : undefined;
  }

  close(): void {
    this.#closing.abort();
    this.#cancelReview?.();
  }

  saw(pod: PodView): void {
    const { name, host, terms } = pod;
    let claim = this.#claims.get(name);
    if (host && host !== claim?.pod?.host) this.#hosts.watch(host);
    this.#hosts.saw(pod);
    this.#around.takenPorts.saw(pod);
    this.#around.apartness.saw(pod);
    if (pod.listed && pod.nudged && !pod.removal) this.#around.service.keep();
    if (claim) claim.saw(pod);
    else {
      claim = this.#claim(name, terms.request, terms.role);
      if (this.#caughtUp) this.#strays.add(claim);
      claim.adopt(pod, this.#endings.get(name));
    }
    this.#touch(claim);
  }

  lost(pod: PodView): void {
    this.#around.apartness.lost(pod);
    if (pod.host) this.#hosts.watch(pod.host);
    this.#each([this.#claims.get(pod.name)], (claim) => claim.lost(pod));
  }

  /** Has the run look at what has changed, once the rest of a page of commands has come. */
  stir(): void {
    this.#alarm.ring();
  }

  #ask(command: CommandOf<'request'>): void {
    const { request, instance, role } = command;
    const name = podName(this.ref, instance, request);
    if (this.#endings.has(name)) return;
    const claim = this.#claims.get(name) ?? this.#claim(name, request, role);
    this.#hosts.asked(command);
    if (claim.pod) this.#hosts.saw(claim.pod);
    this.#strays.delete(claim);
    this.#each([claim], () => claim.ask(command));
  }

  #claim(name: string, request: string, role: string): Claim {
    const claim = new Claim(name, request, role, this.#around);
    this.#claims.set(name, claim);
    this.#requests.set(request, claim);
    return claim;
  }

  /** A command for a container that is not live is answered with its ending, as far as we know it. */
  #order(
    command: CommandOf<'launch' | 'release'>,
    act: (container: Container) => void,
    sure = false,
  ): void {
    const { type, container } = command;
    const claim = this.#claims.get(container);
    const live = claim?.live;
    if (live) return this.#each([claim], () => act(live));
    const ending = claim?.container?.ending ?? this.#endings.get(container);
    // An earlier sidecar may have seen more than this one's watch has yet.
    if (!ending && !sure) return this.#whenListed(() => this.#order(command, act, true));
    const cause = type === 'launch' ? 'host-lost' : undefined;
    const message = 'Kubernetes has no such pod.';
    this.#around.listener.report(ending ?? { type: 'completed', container, cause, message });
  }

  #whenListed(then: () => void): void {
    this.#afterList.push(then);
    if (!this.#listing) void this.#list();
  }

  async #list(): Promise<void> {
    const { pods, clock, closed } = this.#around;
    this.#listing = true;
    for (let failures = 0; this.#afterList.length > 0 && !closed.aborted;) {
      const served = this.#afterList.length;
      const listed = await pods.catchUp().then(
        () => true,
        () => false,
      );
      if (listed) for (const then of this.#afterList.splice(0, served)) then();
      else await pause(clock, retryDelayMs(clock, ++failures), closed);
    }
    this.#listing = false;
  }

  #each(claims: Iterable<Claim | undefined>, act?: (claim: Claim) => unknown): void {
    for (const claim of claims) {
      if (!claim) continue;
      act?.(claim);
      this.#touch(claim);
    }
  }

  #touch(claim: Claim): void {
    this.#changed.add(claim);
    this.stir();
  }

  #settle(): void {
    const { listener, timing, clock } = this.#around;
    for (const claim of this.#changed) this.#advance(claim);
    this.#changed.clear();
    const news = this.#hosts.news();
    if (news) listener.report(news);

    const { trouble } = this.cluster;
    if (this.#restless.size > 0 || trouble) {
      this.#cancelReview ??= clock.after(timing.reviewMs, () => this.#review());
    } else this.#holdUps.update([], undefined);
    this.#windUp();
  }

  /** The Service goes after the pods, which may need each other's names as they stop. */
  #windUp(): void {
    const { listener, service, clock } = this.#around;
    const state = this.#endReported ? undefined : this.#finish;
    const finished = state && [...this.#claims.values()].every(({ clean }) => clean);
    const emptied = this.#detached && this.#claims.size === 0;
    if (!finished && !emptied) return;
    if (!service.removed) return service.remove(() => this.stir());
    if (finished) {
      this.#endReported = true;
      listener.report({ type: 'rm-ended', state, at: clock.now() });
    }
    if (emptied) this.emptied();
  }

  #advance(claim: Claim): void {
    const { name, requestId, container } = claim;
    if (this.#claims.get(name) !== claim) return;
    if (this.#finish || this.#detached) {
      claim.withdraw();
      container?.settle();
      // After `finish`, only those that the functions gave up as lost can be left.
      if (this.#finish) container?.release();
      else if (!container?.launched) container?.release(0);
    }
    claim.advance();
    if (claim.restless) this.#restless.add(claim);
    else this.#restless.delete(claim);
    if (!claim.forgettable) return;
    if (container?.ending) this.#endings.set(name, container.ending);
    this.#claims.delete(name);
    this.#requests.delete(requestId);
    this.#strays.delete(claim);
  }

  #review(): void {
    this.#cancelReview = undefined;
    this.#holdUps.update(this.#restless, this.cluster.trouble);
    this.#each(this.#restless);
    this.stir();
  }

  #live(): Container[] {
    return [...this.#claims.values()].flatMap(({ live }) => live ?? []);
  }
}
