import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { Problem } from '../protocol/problem.ts';
import { Draft } from '../state/draft.ts';
import { nameMarkers } from '../state/markers.ts';
import type { State } from '../state/state.ts';
import { decide, tick, type Outcome, type Step } from '../state/step.ts';
import { Bells } from './bells.ts';
import { Cache } from './cache.ts';
import { jitter, systemClock, type Clock } from './clock.ts';
import { append, catchUp, type Confirmed } from './commits.ts';
import {
  CACHE_TRUST_MS,
  FOLLOW_THROUGH_MS,
  STEP_DEADLINE_MS,
  type UpkeepPolicy,
} from './limits.ts';
import { isAmong, markersOf } from './markers.ts';
import { Table } from './table.ts';
import { DEFAULT_UPKEEP, needsUpkeep, upkeep } from './upkeep.ts';

export interface StoreOptions {
  client: Pick<DynamoDBClient, 'send'>;
  table: string;
  /** Takes work that goes on after the reply. It never rejects. */
  defer(work: Promise<void>): void;
  /** Takes failures that no caller will hear of. */
  report(error: unknown): void;
  /** No other process uses the table, so a long poll need not keep reading it. */
  exclusive?: boolean;
  cache?: Cache;
  clock?: Clock;
  upkeep?: UpkeepPolicy;
}

export interface Updated<T> {
  result: T;
  /** Stored, and at least as new as the step. */
  state: State;
}

interface Waiter {
  step: Step<unknown>;
  deadline: number;
  /** Commit even if nothing changes. */
  force?: boolean;
  /** The log has been read since it arrived, so "nothing to change" can be believed. */
  checked?: boolean;
  resolve(updated: Updated<unknown> & { unfinished: boolean }): void;
  reject(error: unknown): void;
}

type Decided = [Waiter, Outcome<unknown> | { error: unknown }];

/**
 * Loads, decides and commits. Steps for one app wait their turn and are committed together, so on
 * Node one store serves every request. On Workers, where a promise may die with the request that
 * made it, each request has a store of its own, and they share only the cache.
 */
export class Store {
  readonly table: Table;
  readonly clock: Clock;
  readonly cache: Cache;
  readonly bells: Bells;
  readonly recheckMs: number;
  readonly #queues = new Map<string, Waiter[]>();

  constructor(readonly options: StoreOptions) {
    this.clock = options.clock ?? systemClock;
    this.cache = options.cache ?? new Cache();
    this.table = new Table(options.client, options.table, this.clock);
    this.bells = new Bells(this.clock);
    this.recheckMs = options.exclusive ? 30_000 : 1_000;
  }

  /** The latest state. It writes nothing. */
  async read(app: string): Promise<State> {
    return (await this.#refresh(app)).state;
  }

  /** Resolves once the step is stored. On `unavailable` it may or may not have been. */
  async update<T>(app: string, step: Step<T>): Promise<Updated<T>> {
    const until = this.clock.now() + FOLLOW_THROUGH_MS;
    const first = await this.#enqueue(app, step);
    let { state, unfinished } = first;
    try {
      while (unfinished && this.clock.now() < until) {
        ({ state, unfinished } = await this.#enqueue(app, tick));
      }
    } catch (error) {
      // The step itself is stored, with a timer that is due now, so a tick will finish its review.
      this.options.report(error);
    }
    return { result: first.result as T, state };
  }

  /** Takes the next version with a commit that may be empty, so a stalled writer must start over. */
  async fill(app: string): Promise<State> {
    return (await this.#enqueue(app, tick, true)).state;
  }

  async #refresh(app: string): Promise<Confirmed> {
    const latest = await catchUp(this.table, this.clock, app, this.cache.get(app));
    this.cache.offer(app, latest);
    return latest;
  }

  #enqueue(
    app: string,
    step: Step<unknown>,
    force?: boolean,
  ): Promise<Parameters<Waiter['resolve']>[0]> {
    return new Promise((resolve, reject) => {
      const waiter = {
        step,
        force,
        resolve,
        reject,
        deadline: this.clock.now() + STEP_DEADLINE_MS,
      };
      const queue = this.#queues.get(app);
      if (queue) queue.push(waiter);
      else void this.#drain(app, [waiter]);
    });
  }

  async #drain(app: string, queue: Waiter[]): Promise<void> {
    this.#queues.set(app, queue);
    for (let conflicts = 0; queue.length > 0;) {
      try {
        conflicts = (await this.#round(app, queue, conflicts > 0)) ? 0 : conflicts + 1;
        if (conflicts > 0) this.#giveUpOverdue(queue);
        // The first conflict is most often a stale cache, not a rival.
        if (conflicts > 1) await jitter(this.clock, conflicts - 2);
      } catch (error) {
        // Those that were not part of the failed commit would only wait to fail the same way.
        for (const waiter of queue.splice(0)) waiter.reject(error);
        const held = this.cache.get(app);
        if (held) this.cache.offer(app, { ...held, checkedAt: -Infinity });
      }
    }
    this.#queues.delete(app);
  }

  #giveUpOverdue(queue: Waiter[]): void {
    for (const waiter of queue.filter(({ deadline }) => deadline <= this.clock.now())) {
      queue.splice(queue.indexOf(waiter), 1);
      waiter.reject(new Problem('unavailable', 'Other writers kept changing the app. Try again.'));
    }
  }

  /** Decides for as many waiters as fit one commit. Says whether the state it built on was the latest. */
  async #round(app: string, queue: Waiter[], stale: boolean): Promise<boolean> {
    let base = this.cache.get(app);
    if (!base || stale || base.checkedAt + CACHE_TRUST_MS < this.clock.now()) {
      for (const waiter of queue) waiter.checked = true;
      base = await this.#refresh(app);
    }

    const draft = new Draft(base.state, this.clock.now());
    const decided = decideFor(draft, queue);
    // A refused step changes nothing, and was not reviewed, so it leaves even a due timer alone.
    if (decided.some(([, outcome]) => !('error' in outcome))) nameMarkers(draft);

    let { state } = base;
    if (draft.changed || decided.some(([waiter]) => waiter.force)) {
      const deadline = Math.max(...decided.map(([waiter]) => waiter.deadline));
      const committed = await this.#commit(app, base, draft, deadline);
      if (!committed) return false;
      state = committed.state;
    } else if (!decided.every(([waiter]) => waiter.checked)) {
      if ((await this.read(app)).version !== state.version) return false;
    }

    queue.splice(0, decided.length);
    for (const [waiter, outcome] of decided) {
      if ('error' in outcome) waiter.reject(outcome.error);
      else if ('result' in outcome) waiter.resolve({ ...outcome, state, unfinished: draft.full });
      else
        queue.push({
          ...waiter,
          step: outcome.rest,
          deadline: this.clock.now() + STEP_DEADLINE_MS,
        });
    }
    return true;
  }

  async #commit(
    app: string,
    base: Confirmed,
    draft: Draft,
    deadline: number,
  ): Promise<Confirmed | undefined> {
    const { table, clock, options } = this;
    const [had, has] = [markersOf(base.state, app, draft.now), markersOf(draft, app, draft.now)];
    const added = has.filter((marker) => !isAmong(had, marker));
    await Promise.all(added.map((marker) => table.put(marker)));

    const committed = await append(table, clock, app, { base, draft, deadline });
    if (!committed) return undefined;
    this.cache.offer(app, committed);

    this.bells.ring(`app ${app}`);
    if (added.some((marker) => marker.dueAt !== undefined)) this.bells.ring('timer');
    const calling = draft.get('markers', 'commands');
    if (calling) this.bells.ring(`cluster ${calling.cluster}`);

    // If this fails, the next tick or poll that meets the marker deletes it.
    const dropped = had.filter((marker) => !isAmong(has, marker));
    await Promise.all(dropped.map((marker) => table.delete(marker).catch(options.report)));
    this.#keepUp(app, committed);
    return committed;
  }

  #keepUp(app: string, committed: Confirmed): void {
    const { upkeep: policy = DEFAULT_UPKEEP, defer, report } = this.options;
    // The claim names the snapshot to be replaced, so it also covers commits that read the old head.
    const chore = `upkeep ${app} ${committed.head.version}`;
    if (!needsUpkeep(committed, policy) || !this.cache.claim(chore, this.clock.now(), 60_000))
      return;
    defer(upkeep(this.table, this.clock, app, committed, policy).catch(report));
  }
}

function decideFor(draft: Draft, queue: Waiter[]): Decided[] {
  return Array.from(draft.budgeted(queue), (waiter): Decided => {
    try {
      return [waiter, decide(draft, waiter.step)];
    } catch (error) {
      return [waiter, { error }];
    }
  });
}
