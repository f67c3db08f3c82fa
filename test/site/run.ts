// Plays a form's rounds on a site. After each, all must converge, and the judge must find nothing.
import { setTimeout as sleep } from 'node:timers/promises';
import { Random } from '../support/random.ts';
import { Faults } from './faults.ts';
import type { Form, Round } from './forms.ts';
import type { Journal } from './journal.ts';
import { differenceAt, FALSE_GREEN_MS, violationsIn } from './judge.ts';
import { bothWays, linksBetween } from './network.ts';
import { storm } from './schedule.ts';
import type { Site } from './site.ts';
import { APPS, User } from './user.ts';
import { Workers } from './workers.ts';

/** Only catches what is stuck: the machine may be busy. */
const PATIENCE_MS = 150_000;
/** How long all must stay right to count as converged. */
const QUIET_MS = 3_000;
const MAX_THINKING_MS = 5_000;
/** The pause between two looks at the process tables, two writes, and two looks at status. */
const PAUSES_MS = { processes: 200, writes: 250, status: 1_000 };

export interface Options {
  form: Form;
  seed: number;
  /** Plays only a fault that must be caught: see `#loseCommits`. */
  plant: boolean;
}

export class Run {
  readonly #user: User;
  readonly #workers: Workers;
  readonly #faults: Faults;
  readonly #random: Random;
  #watching = true;

  constructor(
    private readonly site: Site,
    private readonly journal: Journal,
    private readonly options: Options,
  ) {
    this.#user = new User(site.url, options.seed, journal);
    this.#workers = new Workers(site, journal);
    this.#faults = new Faults(site, this.#workers, journal);
    this.#random = new Random('rounds', options.seed);
  }

  /** Gives the violations. It leaves work under way, which ends with the site's namespaces. */
  async play(): Promise<string[]> {
    const violations = () => violationsIn(this.journal.entries);
    try {
      await this.#user.apply();
      await Promise.race([this.#watch(), this.#rounds()]);
    } catch (error) {
      return [...violations(), error.message];
    }
    const found = violations();
    return found.length > 0 ? found : this.#stop();
  }

  #watch(): Promise<unknown> {
    const repeat = async (pauseMs, work) => {
      for (; this.#watching; await sleep(pauseMs)) await work();
    };
    return Promise.all([
      repeat(PAUSES_MS.processes, () => (this.site.checkParts(), this.#workers.look())),
      repeat(PAUSES_MS.writes, () => this.#user.write()),
      ...APPS.map((app) => repeat(PAUSES_MS.status, () => this.#user.look(app))),
    ]);
  }

  async #rounds(): Promise<void> {
    const { form, plant } = this.options;
    const isSound = () => violationsIn(this.journal.entries).length === 0;
    await this.#converge();
    await this.#workers.callSidecar();
    if (plant) return this.#loseCommits();
    for (const [index, round] of form.rounds.entries()) {
      if (!isSound()) return;
      await this.#play(round, index);
      // Processes that merely run on would not show a cluster that can no longer act.
      await this.#user.flex();
      await this.#converge();
    }
  }

  #play(round: Round, index: number): Promise<void> {
    if (round === 'storm') return this.#storm(index);
    if (round === 'a lost node') return this.#loseNode();
    return this.#blindSidecars(round === 'without the RM' ? 'rm' : 'server');
  }

  async #storm(index: number): Promise<void> {
    const { form, seed } = this.options;
    const thinking = new Random('thinking', seed, index);
    let raging = true;
    const flex = async () => {
      for (; raging; await sleep(thinking.between(0, MAX_THINKING_MS))) await this.#user.flex();
    };
    const faults = this.#faults.play(storm(form, seed, index)).finally(() => (raging = false));
    await Promise.all([faults, flex()]);
  }

  /**
   * Cuts both sidecars from the RM or the functions, and kills a worker, until status owns up. Then
   * only the standby gets its link back, so the worker is replaced only if the other gives way.
   */
  async #blindSidecars(kind: 'rm' | 'server'): Promise<void> {
    const { parts } = this.site;
    const peers = parts[kind].map(({ name }) => name);
    const cures = new Map(
      parts.sidecar.map(({ name }) => {
        const links = bothWays(linksBetween([name], peers));
        return [name, this.#faults.cut(links, `cut ${name} <-> ${peers.join(', ')}`)];
      }),
    );
    this.journal.add({ type: 'blind' });
    this.#workers.kill('web');
    const isGreen = (app) => this.journal.of('status').findLast((each) => each.app === app).green;
    // If this wait runs out, the judge will say so.
    await this.#within(FALSE_GREEN_MS + 10_000, () => !APPS.some(isGreen));

    const active = this.site.activeSidecar().name;
    const standby = parts.sidecar.find(({ name }) => name !== active).name;
    cures.get(standby)();
    this.journal.add({ type: 'sighted' });
    await this.#expect(`${standby} did not take over`, () => !this.#difference());
    cures.get(active)();
  }

  /** Cuts a node that runs a member of the gang from all others, until the gang has formed anew. */
  async #loseNode(): Promise<void> {
    const ranks = () => this.#workers.living.filter(({ role }) => role === 'rank');
    const { host, generation } = this.#random.pick(ranks());
    const links = bothWays(linksBetween([host], [...this.site.network.hosts.keys()]));
    const heal = this.#faults.cut(links, `cut ${host} <-> all`);
    const isGivenUp = () => this.site.nodesGivenUp().includes(host);
    await this.#expect(`The RM did not give ${host} up`, isGivenUp);
    const hasMoved = () => ranks().some((rank) => rank.generation > generation);
    await this.#expect('The gang did not form anew', hasMoved);
    heal();
  }

  /** The planted fault: replication is made asynchronous and cut, and then the database fails over. */
  async #loseCommits(): Promise<void> {
    const { database, parts } = this.site;
    const { primary, standby } = database;
    await primary.set('synchronous_standby_names', '');
    const heal = this.#faults.cut([[primary.name, standby.name]], 'cut the standby off');
    await this.#user.flex();
    // The sidecars' repeats and the servers' caches could hide the loss.
    for (const part of [...parts.sidecar, ...parts.server, primary, standby]) await part.kill();
    heal();
    await standby.start();
    await this.#faults.failOver(0);
    await Promise.all(parts.server.map((part) => part.start()));
    await this.#user.readSize();
  }

  #difference(): string {
    return differenceAt(this.journal.entries, { wanted: this.#user.wanted, apps: APPS });
  }

  async #converge(): Promise<void> {
    let wrongAt = Date.now();
    const converged = await this.#within(PATIENCE_MS, () => {
      if (this.#difference()) wrongAt = Date.now();
      return Date.now() - wrongAt > QUIET_MS;
    });
    this.journal.add({ type: 'calm', wanted: this.#user.wanted, apps: APPS });
    await this.#user.readSize();
    if (converged) await this.#user.audit();
  }

  /** Once the apps are stopped, a node may run nothing but its NM. */
  async #stop(): Promise<string[]> {
    this.#watching = false;
    await this.#user.stop();
    const busy = () => this.site.parts.nm.filter((node) => node.strangers().length > 0);
    if (await this.#within(PATIENCE_MS, () => busy().length === 0)) return [];
    return busy().map(({ name }) => `Processes were left on ${name} after the apps had stopped.`);
  }

  async #expect(otherwise: string, isDone: () => boolean): Promise<void> {
    if (await this.#within(PATIENCE_MS, isDone)) return;
    throw new Error(`${otherwise} in ${PATIENCE_MS / 1000} s: ${this.#difference()}.`);
  }

  async #within(ms: number, isDone: () => boolean): Promise<boolean> {
    for (const end = Date.now() + ms; Date.now() < end; await sleep(500)) if (isDone()) return true;
    return false;
  }
}
