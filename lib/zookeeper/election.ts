// Leader election: a queue of ephemeral nodes, in which the lowest sequence number is first. It
// fences nobody, so whoever acts on being first needs an epoch as well.
import type { Acl, PathAcl, Session } from './session.ts';
import { ignoring } from './session/error.ts';
import { checkPath, childOf } from './session/path.ts';
import { newToken, sequenceOf } from './session/sequential.ts';
import { Upkeep } from './session/upkeep.ts';

export interface ElectionOptions {
  path: string;
  data: string;
  /** The ACL of the candidate's node, and of any missing nodes of `path`. */
  acl?: Acl;
  /** The ACL of missing nodes of `path`, if that differs. */
  pathAcl?: PathAcl;
  /** A candidate starts as not first, and is told only of changes. */
  onChange(first: boolean): void;
  /** Told of a lasting refusal, and of what `onChange` throws. By default they are logged. */
  onError?: (error: Error) => void;
}

/** One candidate. It stays in the queue until closed, and joins again if its node is lost. */
export class Election {
  readonly #session: Session;
  readonly #options: ElectionOptions;
  readonly #upkeep: Upkeep;
  readonly #stops: (() => void)[];
  /** Begins the name of each of our nodes, so that one is found even if its create got no reply. */
  readonly #token = newToken();
  #round = 0;
  #first = false;
  #closed?: Promise<void>;

  constructor(session: Session, options: ElectionOptions) {
    checkPath(options.path);
    this.#session = session;
    this.#options = options;
    this.#stops = (['suspended', 'closed'] as const).map((event) =>
      session.on(event, () => this.#become(false)),
    );
    this.#upkeep = new Upkeep(session, () => this.#step(), options.onError);
  }

  /**
   * Whether this candidate is first. It reads the clock, so it is right even in a process that has
   * just been resumed, before `onChange` could be called.
   */
  get first(): boolean {
    return this.#first && this.#session.connected;
  }

  /** Goes to the back of the queue. */
  requeue(): void {
    this.#round++;
    this.#become(false);
    this.#upkeep.wake();
  }

  /**
   * Leaves the queue, with no more callbacks. With no connection it resolves at once, and removes
   * the node on the next.
   */
  close(): Promise<void> {
    if (this.#closed) return this.#closed;
    const stopped = this.#upkeep.stop();
    for (const stop of this.#stops) stop();
    this.#first = false;
    const withdraw = async (): Promise<void> => {
      await stopped;
      await this.#removeOurs(await this.#queue());
    };
    return (this.#closed = this.#session.tidyUp(withdraw));
  }

  async #step(): Promise<void> {
    try {
      while (!this.#upkeep.stopped && !(await this.#advance()));
    } catch (error) {
      this.#become(false);
      throw error;
    }
  }

  /**
   * Takes one step towards a watched node in the queue. Returns true if only a watch can bring
   * more.
   */
  async #advance(): Promise<boolean> {
    const session = this.#session;
    const { path, data, acl, pathAcl = acl } = this.#options;
    const round = this.#round;
    const stem = childOf(path, `${this.#token}-${session.id}-${round}-`);
    const queue = await this.#queue();
    const own = queue.find((node) => node.startsWith(stem));
    if (!own) this.#become(false);
    if (await this.#removeOurs(queue.filter((node) => node !== own))) return false;
    if (this.#upkeep.stopped) return true;
    if (!own) {
      const made = await session
        .create(stem, data, { acl, mode: 'ephemeral-sequential' })
        .catch(ignoring('NO_NODE'));
      if (!made) await session.ensurePath(path, pathAcl);
      return false;
    }

    // Watch our own node, in case somebody deletes it, and only the one ahead, so that a death
    // wakes one candidate and not all.
    const ahead = queue[queue.indexOf(own) - 1];
    const watched = ahead ? [own, ahead] : [own];
    this.#upkeep.follow(watched);
    const nodes = await Promise.all(watched.map((node) => session.watching.get(node)));
    if (nodes.includes(undefined) || round !== this.#round) return false;
    this.#become(!ahead && this.#session.connected);
    return true;
  }

  /** Returns the candidates' paths, in order. */
  async #queue(): Promise<string[]> {
    const { path } = this.#options;
    return ((await this.#session.children(path)) ?? [])
      .filter((name) => sequenceOf(name) >= 0)
      .sort((a, b) => sequenceOf(a) - sequenceOf(b))
      .map((name) => childOf(path, name));
  }

  /** Removes those of the nodes that are ours, and returns whether there were any. */
  async #removeOurs(nodes: string[]): Promise<boolean> {
    const ours = nodes.filter((node) => node.startsWith(childOf(this.#options.path, this.#token)));
    for (const node of ours) await this.#session.remove(node).catch(ignoring('NO_NODE'));
    return ours.length > 0;
  }

  #become(first: boolean): void {
    if (first === this.#first || this.#closed) return;
    this.#first = first;
    this.#upkeep.tell(() => this.#options.onChange(first));
  }
}
