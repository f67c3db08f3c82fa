// The store's front door: queues the steps that change an app, and commits them together.
// cached-log.ts reads and appends, and docs/internals/store.md has the rules that both keep.
import { jitter } from '../base/clock.ts';
import { Problem } from '../protocol/problem.ts';
import { type Draft, hasLapse, type State, type Step, tick } from '../state/index.ts';
import { CachedLog } from './cached-log.ts';
import type { Look } from './clock-watch.ts';
import { CACHE_TRUST_MS, FOLLOW_THROUGH_MS, STEP_DEADLINE_MS } from './limits.ts';
import { decideBatch, type Entry, type Verdict } from './log/batch.ts';
import type { Confirmed } from './log/confirmed.ts';
import { nameOfCommit, WentBack } from './log/lineage.ts';
import { lastOutage } from './sidecars/liveness.ts';
import { Outage } from './table.ts';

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
export class Store extends CachedLog {
  readonly #queues = new Map<string, Waiter[]>();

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
      const cached = this.cache.states.get(app);
      const trusted = cached && !stale && this.clock.now() <= cached.checkedAt + CACHE_TRUST_MS;
      const base = trusted ? cached : await this.refresh(app);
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
        const committed = await this.commit(app, { base, draft, data, deadline, exclusive });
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
      this.cache.states.doubt(app);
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

  async #lookWithOutage(cluster: string): Promise<Look> {
    const blindUntil = await lastOutage(this, cluster);
    return { ...this.look(), blindUntil };
  }
}
