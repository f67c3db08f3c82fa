// Acts as one run's application master, from the submission to the final status.
import type { DriverCommand, Outlook, Resumption, RunListener } from '../../protocol/driver.ts';
import type { CommandOf, EventOf, RunRef } from '../../protocol/rm.ts';
import { Alarm } from '../kit/alarm.ts';
import { BaseRun } from '../kit/base-run.ts';
import { sentence } from '../kit/sentence.ts';
import { Application, Ended } from './application.ts';
import { AskTable } from './ask-table.ts';
import { Blacklist } from './blacklist.ts';
import { Caveats } from './caveats.ts';
import { Checkpoint } from './checkpoint.ts';
import type { Cluster } from './cluster.ts';
import type { Container } from './container.ts';
import { Containers } from './containers.ts';
import { type Books, Heartbeat } from './heartbeat.ts';
import { NoTokenYet } from './holder/search.ts';
import { hostReports } from './host-reports.ts';
import { backOff, pollingMs } from './polling.ts';
import { isRemote } from './refusals.ts';
import { RunTokens } from './run-tokens.ts';
import { HEARTBEAT_MS, Session } from './session.ts';
import { killTimeMs } from './strays.ts';
import { YarnWaitReasons } from './wait-reasons.ts';

/** How long a run waits for a holder before it does without what only the RM can tell or be told. */
const VACANCY_MS = 10_000;

/** One run's application master. Commands only change its tables, and `serve` takes them to the RM. */
export class RunMaster extends BaseRun {
  readonly books: Books;
  readonly tokens?: RunTokens;
  readonly #application: Application;
  readonly #caveats: Caveats;
  readonly #alarm: Alarm;
  #session?: Session;
  #progress = 0;
  #detached = false;
  #inventories: string[] = [];
  #stirredAt = -Infinity;
  #failures = 0;
  /** The containers are watched through their NMs alone. */
  #orphaned = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly ref: RunRef,
    private readonly listener: RunListener,
    { checkpoint: entries, ...wants }: Resumption,
    private readonly closed: AbortSignal,
  ) {
    super(listener.report, 'The YARN application has no such container.');
    const checkpoint = new Checkpoint(listener, entries);
    this.#alarm = new Alarm(cluster.clock, closed);
    const caveats = (this.#caveats = new Caveats(listener));
    this.#application = new Application(cluster, checkpoint, ref, wants, listener, caveats, closed);
    const hosts = hostReports(cluster.nodes, cluster.clock, (host) =>
      this.books.containers.all.some(({ record }) => record.host === host),
    );
    const containers = new Containers(cluster, checkpoint, {
      closed,
      run: ref,
      report: listener.report,
      secret: listener.secret,
      tokens: () => this.tokens?.forLaunch(),
      changed: (host) => {
        if (host) hosts.watch(host);
        this.#stir();
      },
    });
    const { warn } = listener;
    this.tokens = RunTokens.open(cluster.tokenWatch, checkpoint, { closed, warn, containers });
    this.books = {
      run: ref,
      checkpoint,
      hosts,
      containers,
      asks: new AskTable(cluster, checkpoint),
      blacklist: new Blacklist(checkpoint, cluster.namesOn),
      waitReasons: new YarnWaitReasons(
        listener,
        cluster.hadoop,
        cluster.clock,
        () => this.#application.id,
      ),
    };
  }

  override execute(command: DriverCommand): void {
    super.execute(command);
    this.#stir();
  }

  retainRequests(open: ReadonlySet<string>): void {
    this.books.asks.retain(open);
    this.#stir();
  }

  observe({ progress = 0, allHosts }: Outlook): void {
    this.#progress = progress / 100;
    if (allHosts && this.books.hosts.watchAll()) this.#stir();
  }

  reportInventory(asOf: string): void {
    this.#inventories.push(asOf);
    this.#alarm.ring();
  }

  /** The functions no longer know the run. What runs is kept alive until it ends by itself. */
  detach(): void {
    this.#detached = true;
    this.retainRequests(new Set());
  }

  /** Until the application is over, which it reports, or until closed. */
  async serve(): Promise<void> {
    try {
      while (!this.closed.aborted) {
        try {
          return this.reportEnd(await this.#lead());
        } catch (error) {
          const ended = error instanceof Ended ? error : await this.#recover(error);
          if (ended) return this.reportEnd(ended.event);
        }
      }
    } finally {
      this.#session?.master.close();
      this.books.containers.close();
    }
  }

  protected request(command: CommandOf<'request'>): void {
    const { asks, containers, hosts } = this.books;
    if (containers.serves(command.request)) return;
    asks.want(command);
    for (const host of command.hosts) hosts.watch(host);
  }

  protected cancel(request: string): void {
    this.books.asks.drop(request);
  }

  protected blacklist(hosts: string[]): void {
    if (this.books.blacklist.replace(hosts)) this.books.asks.reconsider();
  }

  protected live(id: string): Container | undefined {
    return this.books.containers.get(id);
  }

  protected allLive(): Container[] {
    return this.books.containers.all;
  }

  protected endingOf(id: string): EventOf<'completed'> | undefined {
    return this.books.containers.endings.get(id);
  }

  protected settle(id: string): void {
    this.books.containers.endings.delete(id);
  }

  /** Joins the RM, heartbeats until the run is done, and finishes the application. It may be called again after it throws. */
  async #lead(): Promise<EventOf<'rm-ended'>> {
    const { cluster, books, listener, closed } = this;
    if (!this.#application.id && (this.finish || this.#detached)) {
      return { type: 'rm-ended', state: this.finish?.state ?? 'stopped' };
    }
    if (this.#orphaned && this.#isDone()) {
      const { state, diagnostics } = this.#outcome;
      await this.#application.kill(diagnostics || `The run is ${state}.`);
      return { type: 'rm-ended', state };
    }
    const tokenWasFor = books.checkpoint.get('amrm-token') && this.#application.id;
    const token = await this.#application.token();
    // A run that has given its holder up has another application.
    const isNew = tokenWasFor !== this.#application.id;
    const { holder } = this.#application;
    const session = (this.#session ??= new Session(
      cluster.hadoop.master(token),
      cluster.clock,
      closed,
    ));
    const heartbeat = new Heartbeat(
      cluster,
      session,
      books,
      listener,
      () => this.#progress,
      holder,
    );
    const trackingUrl = `${cluster.url}/v1/apps/${this.ref.app}`;
    let admission = await heartbeat.synchronize(trackingUrl, isNew);
    this.#orphaned = false;

    while (!this.#isDone() || books.containers.releases.size > 0) {
      if (books.containers.all.some(({ suspect }) => suspect)) {
        admission = await heartbeat.synchronize(trackingUrl, false);
      }
      if (await heartbeat.beat(admission)) this.#stirredAt = cluster.clock.elapsed();
      this.#failures = 0;
      this.#caveats.survey(books.containers.all);
      // No inventory may leave out a container that still runs, or its instance would run twice.
      const whole = cluster.clock.elapsed() - books.containers.unrecordedAt >= killTimeMs(cluster);
      for (const asOf of whole ? this.#inventories.splice(0) : []) {
        listener.report({ type: 'inventory', asOf, containers: books.containers.inventory() });
      }
      await this.#alarm.sleep(this.#restMs());
      closed.throwIfAborted();
    }

    const { state, diagnostics } = this.#outcome;
    const status = state === 'stopped' ? 'ended' : state;
    // The RM says yes once it has stored the outcome. A holder that ended sooner would be replaced.
    const since = cluster.clock.elapsed();
    while (!(await session.master.finish({ status, diagnostics, trackingUrl }))) {
      await this.#alarm.sleep(pollingMs(cluster.clock, since, HEARTBEAT_MS));
    }
    await holder?.dismiss().catch((error: unknown) => {
      // To try again we would go on with heartbeats, and so keep it from expiring.
      if (!closed.aborted)
        listener.warn(`Its holder stays until the AM expiry: ${sentence(error)}`);
    });
    return { type: 'rm-ended', state };
  }

  get #outcome(): Pick<CommandOf<'finish'>, 'state' | 'diagnostics'> {
    return this.finish ?? { state: 'stopped', diagnostics: 'Herdwick no longer knows this run.' };
  }

  #isDone(): boolean {
    const { all } = this.books.containers;
    if (!this.finish && !this.#detached) return false;
    for (const each of all) if (each.phase === 'granted' && !each.dying) each.release(0);
    // The RM kills whatever is left, and would never report one that it does not know.
    return all.every(({ givenBack }) => givenBack);
  }

  /** An ending is heard of only at a heartbeat, so they are quick while one is expected. */
  #restMs(): number {
    const { asks, containers } = this.books;
    if (asks.sifting) return 0;
    const expectant =
      asks.leastMemoryMb !== undefined ||
      containers.all.some(({ dying, givenBack }) => dying && !givenBack);
    const quickMs = pollingMs(this.cluster.clock, this.#stirredAt, HEARTBEAT_MS);
    // Otherwise it slows down soon, having caught a program that fails as it starts.
    return expectant ? quickMs : Math.min(4 * quickMs, HEARTBEAT_MS);
  }

  #stir(): void {
    this.#stirredAt = this.cluster.clock.elapsed();
    this.#alarm.ring();
  }

  /** Finds out whether the application is over, and otherwise waits before the next try. */
  async #recover(error: unknown): Promise<Ended | undefined> {
    const { waitReasons, containers } = this.books;
    const { holder } = this.#application;
    if (this.closed.aborted) return undefined;
    if (holder?.noteIfTokenLost(error)) {
      this.#session?.master.close();
      this.#session = undefined;
      return undefined;
    }
    this.#caveats.survey(containers.all);
    const searchingSince = holder?.searchingSince ?? Infinity;
    if (this.cluster.clock.elapsed() - searchingSince >= VACANCY_MS && !this.#orphaned) {
      this.#orphaned = true;
      void containers.audit(undefined);
    }
    if (error instanceof NoTokenYet) {
      waitReasons.troubled(error.message);
      await this.#alarm.sleep(pollingMs(this.cluster.clock, searchingSince, HEARTBEAT_MS));
      return undefined;
    }
    if (isRemote(error) && this.#application.id) {
      const report = await this.#application.report().catch((found: unknown) => found);
      if (report instanceof Ended) return report;
    }
    waitReasons.troubled(sentence(error));
    await backOff(this.cluster.clock, ++this.#failures, this.closed);
    return undefined;
  }
}
