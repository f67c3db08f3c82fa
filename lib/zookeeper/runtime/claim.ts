// Keeps a worker's ephemeral node in place, for a rank or for a group. Unlike a plain `Ephemeral`,
// it is made in several steps, can be lost for good, and waits for the run's `open`.
import { hasCode, ignoring, type Znode } from '../session.ts';
import { closedError } from '../session/error.ts';
import { Upkeep } from '../session/upkeep.ts';
import { ClaimError } from './outcomes.ts';
import type { RunAccess } from './run-access.ts';

/** More conflicts in a row than this mean a broken tree and not a rival, so the next try waits. */
const MAX_RACES = 10;

/** The steps that differ between the claim of a rank and that of a membership. */
export interface Recipe {
  /** Returns the node's path, or undefined until that is known. */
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

/** A process's claim to one node, which is made again whenever it has gone. */
export class Claim {
  readonly #access: RunAccess;
  readonly #recipe: Recipe;
  readonly #upkeep: Upkeep;
  readonly #loss = new AbortController();
  readonly #stops: (() => void)[];
  #confirmed = false;
  #waiter?: { resolve(): void; reject(error: unknown): void };

  /**
   * Makes a claim, and resolves once its node is in place. If it rejects, it leaves nothing live.
   */
  static async make(access: RunAccess, recipe: Recipe, signal?: AbortSignal): Promise<Claim> {
    // Owed removals come first. A node that this process has given up would otherwise look like
    // that of another process with the same name.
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

  /** Whether the node is known to be in place now. */
  get held(): boolean {
    return this.#confirmed && this.#access.session.connected && !this.#upkeep.stopped;
  }

  /** Aborts with a `ClaimError` once the node can never be ours again. */
  get lost(): AbortSignal {
    return this.#loss.signal;
  }

  /**
   * Stops looking after the node, and leaves it there. Resolves once nothing more will be written.
   */
  stop(): Promise<void> {
    for (const stop of this.#stops) stop();
    return this.#upkeep.stop();
  }

  /** Removes the node. With no connection it resolves at once, and removes it on the next. */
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

  /** Takes one step towards having the node. Returns true if only a watch can bring more to do. */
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

/** Returns the error for two processes of one container that use the same name. */
export const nameInUse = (process: string, what: string): ClaimError =>
  new ClaimError(
    'in-use',
    `Another process of this container ${what} as ${process}. Give each its own name. ` +
      'If that one has died, its name is free once its ZooKeeper session has expired.',
  );
