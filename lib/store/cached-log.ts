// Reads apps from the commit log and appends to it, keeping the cache, the markers and the long polls
// in step with what it holds. store.ts decides what to append.
import { pause } from '../base/clock.ts';
import { needsRm, type State } from '../state/index.ts';
import { StoreContext } from './context.ts';
import type { Key } from './item.ts';
import { UPKEEP_RETRY_MS } from './limits.ts';
import { append, catchUp, type Proposal } from './log/commits.ts';
import type { Confirmed } from './log/confirmed.ts';
import { WentBack } from './log/lineage.ts';
import { DEFAULT_UPKEEP, needsUpkeep, upkeep } from './log/upkeep.ts';
import { isUrgent, pressDoorbell } from './wake-ups/doorbell.ts';
import { isAmong, markersOf } from './wake-ups/markers.ts';

/** The lower half of a `Store`. */
export class CachedLog extends StoreContext {
  /** By app, the version of a commit that may have landed although nobody was notified of it. */
  readonly #unnotified = new Map<string, number>();
  /** The reads of the table that are under way, each with the latest version cached since it began. */
  readonly #loads = new Set<{ app: string; cached: number }>();

  /** Returns an app's latest state. It writes nothing. */
  async read(app: string): Promise<State> {
    return (await this.latest(app)).state;
  }

  /**
   * The cached app, if the table cannot hold a later version. A commit that is still on its way has
   * been shown to nobody, but one whose outcome is unknown may land at any time.
   */
  #certain(app: string): Confirmed | undefined {
    const cached =
      this.options.exclusive && !this.#unnotified.has(app) && this.cache.states.get(app);
    return cached && cached.checkedAt > -Infinity ? cached : undefined;
  }

  /** Returns an app's latest state, with the commits that it has come of. */
  async latest(app: string): Promise<Confirmed> {
    return this.#certain(app) ?? this.refresh(app);
  }

  #remember(app: string, confirmed: Confirmed): void {
    this.cache.states.offer(app, confirmed);
    for (const load of this.#loads) {
      if (load.app === app) load.cached = Math.max(load.cached, confirmed.state.version);
    }
  }

  /** Reads from the table whatever the cache lacks of an app. */
  protected async refresh(app: string): Promise<Confirmed> {
    const load = { app, cached: 0 };
    this.#loads.add(load);
    let latest: Confirmed;
    try {
      latest = await catchUp(this.table, this.clock, app, this.cache.states.get(app));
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

  /**
   * Stores a draft, or returns nothing if another writer took its version. New markers are written
   * before the commit and old ones deleted after it. In any other order a crash could leave an app
   * with work that no tick or poll would find.
   */
  protected async commit(app: string, proposal: Proposal): Promise<Confirmed | undefined> {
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
    if (!this.cache.chores.claim(chore, this.clock.now(), UPKEEP_RETRY_MS)) return;
    defer(upkeep(this.table, this.clock, app, committed, policy).catch(report));
  }
}
