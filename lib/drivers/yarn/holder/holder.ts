// A run's holder: a master that YARN runs, and runs anew when it is lost, and that only passes its
// token out. Each is one of YARN's attempts at the application, with a token of its own.
import { pause } from '../../../base/clock.ts';
import { sentence } from '../../kit/sentence.ts';
import type { Saved } from '../checkpoint.ts';
import type { Listed } from '../containers.ts';
import type { Admission } from '../hadoop/master.ts';
import type { AppReport, Token } from '../hadoop/records.ts';
import { isRemote } from '../refusals.ts';
import { killHolder, SIGNAL_MS, SIGNAL_REPEAT_MS } from './kill.ts';
import { Search, type HolderContext } from './search.ts';

/** The attempt lives, but we cannot act as its master. */
class Spent extends Error {}

export class Holder {
  /** From the loss of a token until another has been seen to work. */
  #search?: Search;

  constructor(readonly context: HolderContext) {}

  /** Whether the checkpoint has a token that is not known to be dead. */
  get hasToken(): boolean {
    return (this.#attempt?.number ?? 0) > (this.#search?.spent ?? 0);
  }

  get searchingSince(): number | undefined {
    return this.#search?.since;
  }

  /** Says whether the error means that the attempt's token is of no more use, and if so notes it. */
  noteIfTokenLost(error: unknown): boolean {
    const again = isRemote(error) && /already registered/i.test(error.message);
    const gone = isRemote(error, 'InvalidToken', 'ApplicationAttemptNotFoundException');
    if (!this.hasToken || !(again || gone || error instanceof Spent)) return false;
    // A token that used to work goes with its holder, which needs no explaining.
    const reason = this.#search && `The last one's token was of no use: ${sentence(error)}`;
    (this.#search ??= new Search(this.context)).giveUp(this.#attempt?.number ?? 0, reason);
    return true;
  }

  /** One try for the current attempt's token, which it stages. Throws `NoTokenYet` if it is too soon. */
  async fetchToken(report: () => Promise<AppReport>): Promise<Token> {
    const { checkpoint } = this.context;
    this.#search ??= new Search(this.context);
    const { token, ...attempt } = await this.#search.step(await report());
    // If only the first is stored, the old token is refused and the holder replaced.
    checkpoint.put('attempt', '', attempt);
    checkpoint.put('amrm-token', '', token);
    return token;
  }

  /** Stages what a second `register` would say, after the NM tokens, and lists the app's containers. */
  registered(registered: Admission, live: { id: string }[]): Listed[] {
    const attempt = this.#attempt as Saved<'attempt'>;
    this.context.checkpoint.put('attempt', '', { ...attempt, registered });
    this.#search = undefined;
    return this.#listed(live);
  }

  /** In place of a second `register`, which the RM refuses. Its client port may give no list. */
  async resume(): Promise<Admission & { live?: Listed[] }> {
    const { cluster, id } = this.context;
    const { number = 0, registered } = this.#attempt ?? {};
    if (!registered) throw new Spent('the reply to its registration was lost');
    const live = await cluster.hadoop.rm.getContainers(id, number).catch(() => undefined);
    return { ...registered, live: live && this.#listed(live) };
  }

  /** The RM holds a finished application's room until its master ends. */
  async dismiss(): Promise<void> {
    const { cluster, closed } = this.context;
    const { container = '' } = this.#attempt ?? {};
    for (
      const since = cluster.clock.elapsed();
      cluster.clock.elapsed() - since < SIGNAL_MS;
      closed.throwIfAborted()
    ) {
      if (!(await killHolder(cluster.hadoop.rm, container))) return;
      await pause(cluster.clock, SIGNAL_REPEAT_MS, closed);
    }
  }

  get #attempt(): Saved<'attempt'> | undefined {
    return this.context.checkpoint.get('attempt');
  }

  /** Earlier holders are left in, to be given back as strays. */
  #listed(live: { id: string }[]): Listed[] {
    const own = this.#attempt?.container;
    return live
      .filter(({ id }) => id !== own)
      .map(({ id }) => ({ id, token: this.context.checkpoint.get('grant', id), delivered: true }));
  }
}
