// A run's holder: a placeholder master that YARN runs, and runs anew when it is lost. All that it
// does is to pass its token out, with which the sidecar acts as the master. Each holder is one of
// YARN's attempts at the application, with a token of its own.
import { pause } from '../../../base/clock.ts';
import { sentence } from '../../kit/sentence.ts';
import type { Saved } from '../checkpoint.ts';
import type { Listed } from '../containers.ts';
import type { Admission } from '../hadoop/master.ts';
import type { AppReport, Token } from '../hadoop/records.ts';
import { isRemote } from '../refusals.ts';
import { killHolder, SIGNAL_MS, SIGNAL_REPEAT_MS } from './kill.ts';
import { Search, type HolderContext } from './search.ts';

/** The attempt lives, but we cannot act as its master, so it has to be replaced. */
class Spent extends Error {}

/** Keeps track of which attempt's token a run has, and gets the next when that one is lost. */
export class Holder {
  /** The search for a token. It lasts from the loss of one until another has been seen to work. */
  #search?: Search;

  constructor(readonly context: HolderContext) {}

  /** Whether the checkpoint has a token that is not known to be dead. */
  get hasToken(): boolean {
    return (this.#attempt?.number ?? 0) > (this.#search?.spent ?? 0);
  }

  /** When the present search began, by the clock's `elapsed`, if there is one. */
  get searchingSince(): number | undefined {
    return this.#search?.since;
  }

  /** Says whether the error means that the token is of no more use, and if so starts a search. */
  noteIfTokenLost(error: unknown): boolean {
    const again = isRemote(error) && /already registered/i.test(error.message);
    const gone = isRemote(error, 'InvalidToken', 'ApplicationAttemptNotFoundException');
    if (!this.hasToken || !(again || gone || error instanceof Spent)) return false;
    // A token that used to work goes with its holder, which needs no explaining.
    const reason = this.#search && `The last one's token was of no use: ${sentence(error)}`;
    (this.#search ??= new Search(this.context)).giveUp(this.#attempt?.number ?? 0, reason);
    return true;
  }

  /**
   * Tries once for the current attempt's token, and puts it in the checkpoint. It throws
   * `NoTokenYet` if it is too soon.
   */
  async fetchToken(report: () => Promise<AppReport>): Promise<Token> {
    const { checkpoint } = this.context;
    this.#search ??= new Search(this.context);
    const { token, ...attempt } = await this.#search.step(await report());
    // The attempt goes first. If only that is stored, the old token is refused and the holder
    // replaced.
    checkpoint.put('attempt', '', attempt);
    checkpoint.put('amrm-token', '', token);
    return token;
  }

  /**
   * Puts the reply to `register` in the checkpoint for `resume`, and lists the app's containers.
   * Put the NM tokens there first: the RM sends them only once, and a sidecar that finds this entry
   * does not register again.
   */
  registered(registered: Admission, live: { id: string }[]): Listed[] {
    const attempt = this.#attempt as Saved<'attempt'>;
    this.context.checkpoint.put('attempt', '', { ...attempt, registered });
    this.#search = undefined;
    return this.#listed(live);
  }

  /**
   * Stands in for a second `register`, which the RM refuses. `live` is left out if the RM's client
   * port gives no list.
   */
  async resume(): Promise<Admission & { live?: Listed[] }> {
    const { cluster, id } = this.context;
    const { number = 0, registered } = this.#attempt ?? {};
    if (!registered) throw new Spent('the reply to its registration was lost');
    const live = await cluster.hadoop.rm.getContainers(id, number).catch(() => undefined);
    return { ...registered, live: live && this.#listed(live) };
  }

  /** Kills the holder of a finished application, whose room the RM keeps until its master ends. */
  async dismiss(): Promise<void> {
    const { cluster, closed } = this.context;
    const { container = '' } = this.#attempt ?? {};
    const deadline = cluster.clock.elapsed() + SIGNAL_MS;
    while (cluster.clock.elapsed() < deadline) {
      if (!(await killHolder(cluster.hadoop.rm, container))) return;
      await pause(cluster.clock, SIGNAL_REPEAT_MS, closed);
      closed.throwIfAborted();
    }
  }

  get #attempt(): Saved<'attempt'> | undefined {
    return this.context.checkpoint.get('attempt');
  }

  /**
   * Lists all containers but the holder. Earlier holders are left in, to be given back as strays.
   */
  #listed(live: { id: string }[]): Listed[] {
    const own = this.#attempt?.container;
    return live
      .filter(({ id }) => id !== own)
      .map(({ id }) => ({ id, token: this.context.checkpoint.get('grant', id), delivered: true }));
  }
}
