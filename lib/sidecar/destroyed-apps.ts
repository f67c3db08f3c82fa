// Finds the apps whose output is no longer wanted. A destroy is an order to the functions alone, so
// the sidecar has to ask. It asks only when a run ends, so that an idle sidecar stays idle.
import { LRUCache } from 'lru-cache';
import { MAX_BEAT_COMMITS } from '../protocol/rm.ts';

/**
 * How many apps are asked after when a run ends. It is above one, so that destroyed apps are found
 * faster than new ones can come.
 */
const QUESTIONS_PER_RUN = 3;

/** The most apps that are remembered. The local driver keeps no more containers than this. */
const MAX_APPS = 2000;

/** An app whose run has ended, and whose output the driver may still have. */
export interface Ended {
  app: string;
  /** The last commit that its run saw. */
  commit: string;
  at: number;
}

interface DestroyedAppsDeps {
  /** Gives the names of those that have been destroyed. */
  ask(apps: Ended[]): Promise<string[]>;
  found(app: Ended): void;
}

/** The apps whose runs have ended, which are asked after in turn until they are destroyed. */
export class DestroyedApps {
  /** By app. The least recently used is the one that was asked after longest ago. */
  readonly #ended = new LRUCache<string, Ended>({ max: MAX_APPS });
  #questions = 0;
  #asking = false;

  constructor(private readonly deps: DestroyedAppsDeps) {}

  runEnded(ended: Ended): void {
    this.#questions = Math.min(this.#questions + QUESTIONS_PER_RUN, MAX_BEAT_COMMITS);
    if (!this.#asking) void this.#askInTurn();
    this.#ended.set(ended.app, ended);
  }

  async #askInTurn(): Promise<void> {
    this.#asking = true;
    for (let turn; (turn = this.#nextTurn()).length > 0;) {
      // After a failure, each has its turn again later.
      const destroyed = await this.deps.ask(turn).catch((): string[] => []);
      for (const each of turn) {
        const gone = destroyed.includes(each.app);
        if (gone) this.deps.found(each);
        if (this.#ended.peek(each.app) !== each) continue;
        if (gone) this.#ended.delete(each.app);
        else this.#ended.set(each.app, each);
      }
    }
    this.#asking = false;
  }

  #nextTurn(): Ended[] {
    const turn = ([...this.#ended.rvalues()] as Ended[]).slice(0, this.#questions);
    this.#questions = 0;
    return turn;
  }
}
