// An ephemeral node that is made again whenever it has gone, as after an expired session.
import type { Acl } from './acl.ts';
import type { Operation, Znode } from './calls.ts';
import { hasCode, ignoring } from './error.ts';
import type { Session } from '../session.ts';
import { checkPath, parentOf } from './path.ts';
import { Upkeep } from './upkeep.ts';

export interface EphemeralOptions {
  acl?: Acl;
  /**
   * Whether to replace another session's node. Two rivals must not both say yes, or they never
   * stop.
   */
  replaces?: (existing: string) => boolean;
  /**
   * Called when another session's node is there and stays. This one goes on waiting for it to go.
   */
  onLost?: (existing: string) => void;
  /** Called when the node becomes ours, for the first time or after it was gone. */
  onHeld?: () => void;
  /** Told of a lasting refusal, and of what the callbacks throw. By default they are logged. */
  onError?: (error: Error) => void;
}

/**
 * Each session's latest `Ephemeral` on a path. An earlier one's release must not remove its node.
 */
const latest = new WeakMap<Session, Map<string, Ephemeral>>();

/** Keeps a node at `path` whenever its parent exists, until released. */
export class Ephemeral {
  readonly #session: Session;
  readonly #path: string;
  readonly #options: EphemeralOptions;
  readonly #upkeep: Upkeep;
  readonly #data: string;
  /** The session and the zxid that made the node which was last seen to be ours. */
  #ours?: { session?: string; created: bigint };
  #written?: string;
  #rival?: string;
  #released?: Promise<void>;

  constructor(session: Session, path: string, data: string, options: EphemeralOptions = {}) {
    checkPath(path);
    this.#session = session;
    this.#path = path;
    this.#data = data;
    this.#options = options;
    this.#upkeep = new Upkeep(session, () => this.#step(), options.onError);
    latest.set(session, (latest.get(session) ?? new Map()).set(path, this));
  }

  /** Whether the node is ours. It is false while there is no connection, as nobody can tell. */
  get held(): boolean {
    const { connected, id } = this.#session;
    return connected && !this.#upkeep.stopped && this.#ours?.session === id;
  }

  /**
   * Removes the node if it is ours. With no connection it resolves at once, and does so on the
   * next.
   */
  release(): Promise<void> {
    if (this.#released) return this.#released;
    const [session, path] = [this.#session, this.#path];
    const byPath = latest.get(session)!;
    if (byPath.get(path) === this) byPath.delete(path);
    const stopped = this.#upkeep.stop();
    const remove = async (): Promise<void> => {
      await stopped;
      const stat = await session.exists(path);
      if (!session.hasHad(stat?.owner) || byPath.has(path)) return;
      await session.remove(path).catch(ignoring('NO_NODE'));
    };
    return (this.#released = session.tidyUp(remove, this.#options.onError));
  }

  async #step(): Promise<void> {
    while (!this.#upkeep.stopped && !(await this.#advance()));
  }

  /** Takes one step towards having the node. Returns true if only a watch can bring more to do. */
  async #advance(): Promise<boolean> {
    const [session, path] = [this.#session, this.#path];
    this.#upkeep.follow([path], (change) => change !== 'children');
    const node = await session.watching.get(path);
    if (this.#upkeep.stopped) return true;
    if (node && node.stat.owner === session.id) return this.#keep(node);

    this.#ours = undefined;
    if (node && !session.hasHad(node.stat.owner) && !this.#options.replaces?.(node.data)) {
      const rival = `${node.stat.owner} ${node.stat.written}`;
      if (rival !== this.#rival) this.#upkeep.tell(() => this.#options.onLost?.(node.data));
      this.#rival = rival;
      return true;
    }
    try {
      await this.#take(node);
      return false;
    } catch (error) {
      if (!hasCode(error, 'NO_NODE', 'NODE_EXISTS', 'BAD_VERSION')) throw error;
      if (node || error.code !== 'NO_NODE') return false;
    }
    this.#upkeep.follow([parentOf(path)], (change) => change === 'created');
    return !(await session.watching.exists(parentOf(path)));
  }

  async #take(existing?: Znode): Promise<void> {
    const [path, data, { acl }] = [this.#path, this.#data, this.#options];
    const create: Operation = { op: 'create', path, data, acl, mode: 'ephemeral' };
    // In one step, so that no reader finds the path empty.
    if (existing)
      await this.#session.multi([{ op: 'remove', path, version: existing.stat.version }, create]);
    else await this.#session.create(path, data, create);
    this.#written = data;
  }

  /**
   * Accepts a node that this session owns, after writing our value if an earlier `Ephemeral` made
   * it.
   */
  async #keep({ data, stat }: Znode): Promise<boolean> {
    const wanted = this.#data;
    // The value is written only once, so that it never fights with another writer.
    if (wanted !== this.#written && wanted !== data) {
      await this.#session
        .set(this.#path, wanted, stat.version)
        .catch(ignoring('NO_NODE', 'BAD_VERSION'));
      return false;
    }
    this.#written = wanted;
    const known = this.#ours?.session === stat.owner && this.#ours?.created === stat.created;
    this.#ours = { session: stat.owner, created: stat.created };
    if (!known) this.#upkeep.tell(() => this.#options.onHeld?.());
    return true;
  }
}
