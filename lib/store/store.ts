// The store's front door: reads an app's state, and commits the steps that change it. log/ has the
// commit log beneath it, and docs/internals/store.md the rules that both keep.
import { type Clock, jitter, pause, systemClock } from '../base/clock.ts';
import { Problem } from '../protocol/problem.ts';
import { type Draft, hasLapse, needsRm, type State, type Step, tick } from '../state/index.ts';
import { Cache } from './cache.ts';
import type { Look } from './clock-watch.ts';
import type { StoreOptions } from './context.ts';
import type { Key } from './item.ts';
import { CACHE_TRUST_MS, FOLLOW_THROUGH_MS, STEP_DEADLINE_MS, UPKEEP_RETRY_MS } from './limits.ts';
import { decideBatch, type Entry, type Verdict } from './log/batch.ts';
import { append, catchUp, type Proposal } from './log/commits.ts';
import { nameOfCommit, WentBack } from './log/lineage.ts';
import type { Confirmed } from './log/shapes.ts';
import { DEFAULT_UPKEEP, needsUpkeep, upkeep } from './log/upkeep.ts';
import { lastOutage } from './sidecars/liveness.ts';
import { Outage, type Table } from './table.ts';
import { isUrgent, pressDoorbell } from './wake-ups/doorbell.ts';
import { isAmong, markersOf } from './wake-ups/markers.ts';
import { Notifier } from './wake-ups/notifier.ts';

/** What `Store.update` gives: a step's result, and the state that holds it. */
export interface Updated<T> {
  result: T;
  /** Stored, and at least as new as the step. */
  state: State;
  /** The same state, with the commits that it has come of. */
  confirmed: Confirmed;
}

type Settled = Updated<unknown> & { unfinished: boolean };

interface Waiter extends Entry {
  deadline: number;
  resolve(settled: Settled): void;
  reject(error: unknown): void;
}

/**
 * Loads, decides and commits. Steps for one app wait their turn and are committed together, so on
 * Node one store serves every request. On Workers, where a promise may die with the request that
 * made it, each request has a store of its own, and they share only the cache.
 */
export class Store {
  readonly table: Table;
  readonly clock: Clock;
  readonly cache: Cache;
  readonly notifier: Notifier;
  readonly recheckMs: number;
  readonly #queues = new Map<string, Waiter[]>();
  /** By app, the version of a commit that may have landed although nobody was notified of it. */
  readonly #unnotified = new Map<string, number>();
  /** The reads of the table that are under way, each with the latest version cached since it began. */
  readonly #loads = new Set<{ app: string; cached: number }>();

  constructor(readonly options: StoreOptions) {
    this.clock = options.clock ?? systemClock;
    this.cache = options.cache ?? new Cache();
    this.table = options.table;
    this.notifier = new Notifier(this.clock);
    this.recheckMs = options.exclusive ? 30_000 : 1_000;
    // A step is found by comparing two looks, so the first is taken at once.
    this.look();
  }

  /** Reads the clock, with what is known of whether it is right. */
  look(): Look {
    return this.cache.clockWatch.look(this.clock, this.options.neverFrozen);
  }

  /** Returns an app's latest state. It writes nothing. */
  async read(app: string): Promise<State> {
    return (await this.latest(app)).state;
  }

  /**
   * Decides a step and resolves once it is stored. On `unavailable` it may or may not have been.
   */
  async update<T>(app: string, step: Step<T>): Promise<Updated<T>> {
    const until = this.clock.now() + FOLLOW_THROUGH_MS;
    const first = await this.#enqueue(app, step);
    let { confirmed, unfinished } = first;
    try {
      while (unfinished && this.clock.now() < until) {
        ({ confirmed, unfinished } = await this.#enqueue(app, tick));
      }
    } catch (error) {
      // The step itself is stored, with a timer that is due now, so a tick will finish its review.
      this.options.report(error);
    }
    return { result: first.result as T, state: confirmed.state, confirmed };
  }

  /** Takes the next version with a commit that may be empty, so a stalled writer must start over. */
  async fill(app: string): Promise<State> {
    return (await this.#enqueue(app, tick, true)).state;
  }

  /** Logs that the store has gone back, and drops all that may have been read from what it lost. */
  wentBack(evidence: WentBack): void {
    this.cache.clear();
    this.options.report(evidence);
  }

  /**
   * The cached app, if the table cannot hold a later version. A commit that is still on its way has
   * been shown to nobody, but one whose outcome is unknown may land at any time.
   */
  #certain(app: string): Confirmed | undefined {
    const cached = this.options.exclusive && !this.#unnotified.has(app) && this.cache.get(app);
    return cached && cached.checkedAt > -Infinity ? cached : undefined;
  }

  /** Returns an app's latest state, with the commits that it has come of. */
  async latest(app: string): Promise<Confirmed> {
    return this.#certain(app) ?? this.#refresh(app);
  }

  #remember(app: string, confirmed: Confirmed): void {
    this.cache.offer(app, confirmed);
    for (const load of this.#loads) {
      if (load.app === app) load.cached = Math.max(load.cached, confirmed.state.version);
    }
  }

  async #refresh(app: string): Promise<Confirmed> {
    const load = { app, cached: 0 };
    this.#loads.add(load);
    let latest: Confirmed;
    try {
      latest = await catchUp(this.table, this.clock, app, this.cache.get(app));
    } catch (error) {
      if (!(error instanceof WentBack)) throw error;
      this.wentBack(error);
      latest = await catchUp(this.table, this.clock, app);
    } finally {
      this.#loads.delete(load);
    }
    // The cache cannot refuse an older state once it has let go of the newer.
    if (latest.state.version >= load.cached) this.#remember(app, latest);
    if (latest.state.version >= (this.#unnotified.get(app) ?? Infinity))
      this.#notify(app, latest.state);
    return latest;
  }

  #enqueue(app: string, step: Step<unknown>, force?: boolean): Promise<Settled> {
    return new Promise((resolve, reject) => {
      const deadline = this.clock.now() + STEP_DEADLINE_MS;
      const waiter = { step, force, deadline, resolve, reject };
      const queue = this.#queues.get(app);
      if (queue) queue.push(waiter);
      else void this.#commitQueue(app, [waiter]);
    });
  }

  async #commitQueue(app: string, queue: Waiter[]): Promise<void> {
    this.#queues.set(app, queue);
    for (let setbacks = 0; queue.length > 0;) {
      setbacks = (await this.#round(app, queue, setbacks > 0)) ? 0 : setbacks + 1;
      if (setbacks > 0) this.#giveUpOverdue(queue);
      // The first conflict is most often a stale cache, not a rival.
      if (setbacks > 1 && queue.length > 0) await jitter(this.clock, setbacks - 2);
    }
    this.#queues.delete(app);
  }

  #giveUpOverdue(queue: Waiter[], outage?: Outage): void {
    const now = this.clock.now();
    const detail = 'The store is too slow, or other writers keep changing the app. Try again.';
    for (const waiter of queue.splice(0)) {
      if (waiter.deadline > now) queue.push(waiter);
      else waiter.reject(outage ?? new Problem('unavailable', detail));
    }
  }

  /** Settles as many waiters as fit one commit. Says whether it did so on the latest state. */
  async #round(app: string, queue: Waiter[], stale: boolean): Promise<boolean> {
    // Those who come later wait for the next round: a read begun now proves nothing to them, and a
    // failure is not theirs.
    let waiters = [...queue];
    try {
      const cached = this.cache.get(app);
      const trusted = cached && !stale && this.clock.now() <= cached.checkedAt + CACHE_TRUST_MS;
      const base = trusted ? cached : await this.#refresh(app);
      const { policies, exclusive } = this.options;
      const look = this.look();
      const { now, ...facts } = hasLapse(base.state, look.now)
        ? await this.#lookWithOutage(base.state.app.cluster)
        : look;
      const { decided, draft, data } = decideBatch(base.state, now, waiters, policies, facts);
      waiters = waiters.slice(0, decided.length);

      let latest = base;
      if (data) {
        const deadline = waiters.reduce((last, { deadline }) => Math.max(last, deadline), 0);
        const committed = await this.#commit(app, { base, draft, data, deadline, exclusive });
        if (!committed) return false;
        latest = committed;
      } else if (trusted && nameOfCommit(await this.latest(app)) !== nameOfCommit(base)) {
        // With no put to expose a stale cache, "nothing to change" and refusals take a read.
        return false;
      }

      queue.splice(0, decided.length);
      for (const [waiter, verdict] of decided) this.#settle(queue, waiter, verdict, latest, draft);
      return true;
    } catch (error) {
      if (error instanceof WentBack) {
        // Nothing was committed, so the steps are decided again on what the store has now.
        this.wentBack(error);
        return false;
      }
      for (const waiter of queue.splice(0, waiters.length)) waiter.reject(error);
      // Those who ran out of time behind this round have the same thing to blame.
      if (error instanceof Outage) this.#giveUpOverdue(queue, error);
      this.cache.doubt(app);
      return false;
    }
  }

  #settle(
    queue: Waiter[],
    waiter: Waiter,
    verdict: Verdict,
    confirmed: Confirmed,
    draft: Draft,
  ): void {
    const { state } = confirmed;
    if ('error' in verdict) return waiter.reject(verdict.error);
    if ('result' in verdict)
      return waiter.resolve({ ...verdict, state, confirmed, unfinished: draft.full });
    queue.push({ ...waiter, step: verdict.rest, deadline: this.clock.now() + STEP_DEADLINE_MS });
  }

  /**
   * Stores a draft, or returns nothing if another writer took its version. New markers are written
   * before the commit and old ones deleted after it. In any other order a crash could leave an app
   * with work that no tick or poll would find.
   */
  async #commit(app: string, proposal: Proposal): Promise<Confirmed | undefined> {
    const { table, clock, options } = this;
    const { base, draft } = proposal;
    const [had, has] = [markersOf(base.state, app, draft.now), markersOf(draft, app, draft.now)];
    const added = has.filter((marker) => !isAmong(had, marker));
    const pressed = added.some(isUrgent) && pressDoorbell(this);
    await Promise.all(added.map((marker) => table.put(marker)));
    await pressed;

    const committed = await append(table, clock, app, proposal).catch((error: unknown) => {
      this.#unnotified.set(app, draft.version);
      throw error;
    });
    if (!committed) return undefined;
    this.#remember(app, committed);
    this.#notify(app, committed.state);

    const dropped = had.filter((marker) => !isAmong(has, marker));
    for (const marker of dropped) options.defer(this.#drop(marker).catch(options.report));
    this.#keepUp(app, committed);
    return committed;
  }

  /**
   * Deletes a marker that the state no longer names. If this fails, the next tick, poll or upkeep
   * that meets the marker deletes it.
   */
  async #drop(marker: Key): Promise<void> {
    // The replies go first: even preparing a call takes the SDK as long as deciding a step.
    await pause(this.clock, 0);
    await this.table.delete(marker);
  }

  /** Wakes the long polls in this instance that wait for what has been committed. */
  #notify(app: string, state: State): void {
    const since = this.#unnotified.get(app) ?? state.version;
    this.#unnotified.delete(app);
    this.notifier.notify(`app ${app}`);
    const timer = state.get('markers', 'timer');
    if (timer && timer.writtenIn >= since) this.notifier.notify('timer', timer.dueAt);
    const calling = state.get('markers', 'commands');
    // A poll that waits has seen the commands that were open before, and each look costs it reads.
    if (calling && needsRm(state, String(since - 1)))
      this.notifier.notify(`cluster ${calling.cluster}`);
  }

  /** Starts a snapshot and trim in the background, if one is due. */
  #keepUp(app: string, committed: Confirmed): void {
    const { upkeep: policy = DEFAULT_UPKEEP, defer, report } = this.options;
    if (!needsUpkeep(committed, policy)) return;
    // The claim names the snapshot to be replaced, so it also covers commits that read the old head.
    const chore = `upkeep ${app} ${committed.head.version}`;
    if (!this.cache.claim(chore, this.clock.now(), UPKEEP_RETRY_MS)) return;
    defer(upkeep(this.table, this.clock, app, committed, policy).catch(report));
  }

  async #lookWithOutage(cluster: string): Promise<Look> {
    const blindUntil = await lastOutage(this, cluster);
    return { ...this.look(), blindUntil };
  }
}
