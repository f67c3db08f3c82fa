// An ephemeral of a worker's that comes back. Unlike a `Hold` it is made in several steps, can be
// lost for good, and waits for the run's `open`.
import { hasCode, ignoring, type Znode } from '../session.ts';
import { closedError } from '../session/error.ts';
import { Upkeep } from '../session/upkeep.ts';
import { ClaimError } from './outcomes.ts';
import type { RunAccess } from './run-access.ts';

/** More in a row mean a broken tree, not a rival, and the next try waits. */
const MAX_RACES = 10;

export interface Recipe {
  /** Nothing until it is known. */
  path(): string | undefined;
  /** The node's value. It must differ from every other claim's. */
  data: string;
  /** Makes the node. It is called again after a conflict, and may throw a `ClaimError`. */
  make(existing: Znode | undefined): Promise<void>;
  /** Called whenever the node has been found in place. */
  complete?(): Promise<void>;
}

/** The removals that released claims still owe. */
const owed = new WeakMap<RunAccess, Set<() => Promise<void>>>();

export class Claim {
  readonly #access: RunAccess;
  readonly #recipe: Recipe;
  readonly #upkeep: Upkeep;
  readonly #loss = new AbortController();
  readonly #stops: (() => void)[];
  #confirmed = false;
  #waiter?: { resolve(): void; reject(error: unknown): void };

  /** Resolves once the node is first in place. If it rejects, it leaves nothing live. */
  static async make(access: RunAccess, recipe: Recipe, signal?: AbortSignal): Promise<Claim> {
    // First, as a node that this very process has given up would look like another's with its name.
    for (const remove of [...(owed.get(access) ?? [])])
      await access.session.retrying(remove, signal);
    signal?.throwIfAborted();
    if (access.session.closed) throw closedError();
    const claim = new Claim(access, recipe);
    const abort = (): void => claim.#waiter?.reject(signal?.reason);
    signal?.addEventListener('abort', abort);
    try {
      await new Promise<void>((resolve, reject) => (claim.#waiter = { resolve, reject }));
      return claim;
    } catch (error) {
      void claim.release();
      throw error;
    } finally {
      claim.#waiter = undefined;
      signal?.removeEventListener('abort', abort);
    }
  }

  private constructor(access: RunAccess, recipe: Recipe) {
    const { session } = access;
    this.#access = access;
    this.#recipe = recipe;
    const onError = (error: Error): void =>
      this.#waiter && !isRace(error) ? this.#waiter.reject(error) : session.report(error);
    this.#upkeep = new Upkeep(session, () => this.#step(), onError);
    this.#stops = [
      session.on('suspended', () => (this.#confirmed = false)),
      session.on('closed', () => this.#waiter?.reject(closedError())),
    ];
  }

  get held(): boolean {
    return this.#confirmed && this.#access.session.connected && !this.#upkeep.stopped;
  }

  get lost(): AbortSignal {
    return this.#loss.signal;
  }

  /** Leaves the node as it is. Resolves once nothing more will be written. */
  stop(): Promise<void> {
    for (const stop of this.#stops) stop();
    return this.#upkeep.stop();
  }

  /** With no connection it resolves, and removes the node on the next. */
  async release(): Promise<void> {
    const { session } = this.#access;
    const stopped = this.stop();
    const removals = owed.get(this.#access) ?? new Set();
    const remove = async (): Promise<void> => {
      await stopped;
      try {
        const path = this.#recipe.path();
        if (path && (await session.get(path))?.data === this.#recipe.data) {
          await session.remove(path).catch(ignoring('NO_NODE'));
        }
      } catch (error) {
        if (hasCode(error, 'CONNECTION_LOSS', 'CLOSED')) throw error;
        session.report(error as Error);
      }
      removals.delete(remove);
    };
    owed.set(this.#access, removals.add(remove));
    await session.tidyUp(remove);
  }

  async #step(): Promise<void> {
    for (let round = 0; !this.#upkeep.stopped; round++) {
      try {
        if (await this.#advance()) return;
      } catch (error) {
        if (error instanceof ClaimError) return this.#lose(error);
        if (!isRace(error) || round >= MAX_RACES) throw error;
      }
    }
  }

  /** Whether there is nothing more to do until a watch fires. */
  async #advance(): Promise<boolean> {
    const { session, paths } = this.#access;
    const { watching } = session;
    const path = this.#recipe.path();
    this.#doubt();
    this.#upkeep.follow(path ? [paths.open, path] : [paths.open], () => this.#doubt());
    const node = path ? await watching.get(path) : undefined;
    if (node?.data === this.#recipe.data && node.stat.owner === session.id) {
      await this.#recipe.complete?.();
      this.#confirmed = session.connected;
      if (this.#confirmed) this.#waiter?.resolve();
      return true;
    }
    if (!(await watching.exists(paths.open)) || this.#upkeep.stopped) return true;
    await this.#recipe.make(node);
    return false;
  }

  #doubt(): true {
    this.#confirmed = false;
    return true;
  }

  #lose(error: ClaimError): void {
    void this.stop();
    this.#waiter?.reject(error);
    this.#loss.abort(error);
  }
}

const isRace = (error: unknown): boolean => hasCode(error, 'NO_NODE', 'NODE_EXISTS', 'BAD_VERSION');

export const nameInUse = (process: string, what: string): ClaimError =>
  new ClaimError(
    'in-use',
    `Another process of this container ${what} as ${process}. Give each its own name. ` +
      'If that one has died, its name is free once its ZooKeeper session has expired.',
  );
