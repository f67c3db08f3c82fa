// What the active sidecar cannot reach, for one term. While it lacks anything it says so in ZooKeeper,
// and goes on serving: it is for a standby that has everything to take over (relief.ts).
import type { Clock } from '../../base/clock.ts';
import { MAX_WAIT_MS } from '../../protocol/rm.ts';
import type { Ephemeral } from '../../zookeeper/session/ephemeral.ts';
import type { Lack } from './election.ts';

/** The silence after which the functions count as lost. A poll is answered within its wait. */
export const FUNCTIONS_LOST_MS = MAX_WAIT_MS + 10_000;

/** The active sidecar's record of what answers it. It asks for relief while something does not. */
export class Reachability {
  /** It has asked for relief in this term. */
  askedForRelief = false;
  readonly #lacking = new Set<Lack>();
  /** What has answered at any time in this term. */
  readonly #reached = new Set<Lack>();
  #reliefRequest?: Ephemeral;
  #cancel = (): void => {};
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly askForRelief: (lacks: Lack[]) => Ephemeral,
  ) {
    this.#awaitFunctions();
  }

  /** Whether it lacks something that it has not had in the whole term, so that the term did no good. */
  get futile(): boolean {
    return [...this.#lacking].some((what) => !this.#reached.has(what));
  }

  functionsAnswered(): void {
    this.#reached.add('the functions');
    this.#cancel();
    if (this.#closed) return;
    this.#awaitFunctions();
    this.#set('the functions', false);
  }

  rmAnswered(): void {
    this.#reached.add('the RM');
  }

  rmChanged(lost: boolean): void {
    if (!this.#closed) this.#set('the RM', lost);
  }

  /** Withdraws any request for relief, at the end of the term. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#cancel();
    await this.#reliefRequest?.release();
  }

  #awaitFunctions(): void {
    this.#cancel = this.clock.after(FUNCTIONS_LOST_MS, () => this.#set('the functions', true));
  }

  #set(what: Lack, lost: boolean): void {
    if (lost === this.#lacking.has(what)) return;
    if (lost) this.#lacking.add(what);
    else this.#lacking.delete(what);
    const before = this.#reliefRequest;
    // A new hold keeps the node of the one that it follows, so standbys see no gap.
    this.#reliefRequest =
      this.#lacking.size > 0 ? this.askForRelief([...this.#lacking]) : undefined;
    void before?.release();
    this.askedForRelief = true;
  }
}
