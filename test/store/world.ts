// One back end, and any number of function instances that use it.
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import type { StoreOptions } from '../../lib/store/context.ts';
import { readHead } from '../../lib/store/log/head.ts';
import { DEFAULT_UPKEEP, upkeep } from '../../lib/store/log/upkeep.ts';
import { Store } from '../../lib/store/store.ts';
import { Table } from '../../lib/store/table.ts';
import { FORMAT } from '../../lib/store/upgrades.ts';
import { appsAfter } from '../../lib/store/wake-ups/wake-ups.ts';
import { inMemory } from './backends.ts';
import { TestClock } from './clock.ts';
import { ledger } from './steps.ts';
import { Wire } from './wire.ts';

/** Snapshots as soon as it may, and keeps no commit. */
export const EAGER = { minTailUnits: 0, keptCommits: 0, retentionMs: 0 };

export const UNAVAILABLE = { kind: 'unavailable' };

export class World {
  readonly clock = new TestClock();
  /** What stores have reported. A test that expects any takes them out. */
  readonly reported: unknown[] = [];
  readonly #deferred: Promise<void>[] = [];
  readonly #wires: Wire[] = [];

  /** Past every wire and every check of a table. */
  backend;

  /** A function instance with a cold cache and a wire of its own. */
  store({ backend = this.backend, ...options }: Partial<StoreOptions> = {}) {
    const wire = new Wire(backend);
    this.#wires.push(wire);
    const store = new Store({
      table: new Table(wire),
      clock: this.clock,
      defer: (work) => this.#deferred.push(work),
      report: (error) => this.reported.push(error),
      ...options,
    });
    return Object.assign(store, { wire });
  }

  /** Waits for upkeep, and for dropped markers to be deleted. */
  async settle() {
    while (this.#deferred.length > 0) await this.#deferred.pop();
  }

  /** Snapshots the latest state, and trims as the policy allows. */
  async compact(policy = {}, store = this.store(), app = 'shop') {
    await store.read(app);
    await upkeep(store.table, this.clock, app, store.cache.states.get(app), {
      ...EAGER,
      ...policy,
    });
  }

  snapshot(store = this.store()) {
    return this.compact(DEFAULT_UPKEEP, store);
  }

  cold = (app = 'shop') => this.store().read(app);
  ledger = async (app = 'shop') => ledger(await this.cold(app));
  head = (app = 'shop') => readHead(this.store().table, app);

  /** The stored items whose partition begins so, in order. */
  async items(prefix = '') {
    const items = [];
    for await (const key of this.backend.keys()) {
      if (key.pk.startsWith(prefix)) items.push(await this.backend.get(key));
    }
    const inOrder = (a, b) => (`${a.pk} ${a.sk}` < `${b.pk} ${b.sk}` ? -1 : 1);
    return items.filter(Boolean).sort(inOrder);
  }

  async versions(app = 'shop') {
    return (await this.items(`log#${app}`)).map(({ sk }) => Number(sk));
  }

  /** Rewrites items as a later Herdwick might have written them. */
  async reformat(prefix: string) {
    for (const item of await this.items(prefix))
      await this.backend.put({ ...item, format: FORMAT + 1 });
  }

  /** Waits until so many long polls have found nothing and gone to sleep. */
  asleep(count = 1) {
    return expect.poll(() => this.clock.sleepers.size).toBe(count);
  }

  async finish() {
    await this.settle();
    expect(this.reported).toEqual([]);
    expect(this.#wires.flatMap((wire) => wire.unmet)).toEqual([]);
  }
}

/** Starts one of backends.ts for the enclosing suite. Each test makes its own world on it. */
export function worlds(start = inMemory) {
  let server;
  // The first start of moto installs it.
  beforeAll(async () => void (server = await start()), 600_000);
  afterAll(() => server?.close());
  return () => {
    const world = new World();
    // On DynamoDB a world also has the `client`, `endpoint` and `table` that its back end uses.
    Object.assign(world, server.open());
    onTestFinished(() => world.finish());
    return world;
  };
}

export async function listed(store: Store, after?: string) {
  const names = [];
  for await (const state of appsAfter(store, after)) names.push(state.app.name);
  return names;
}
