// The search for a holder whose token can be had. The caller looks again and again, and each look
// reads the current holder's words, replaces a holder that is of no use, or gives up.
import { sentence } from '../../kit/sentence.ts';
import type { Checkpoint } from '../checkpoint.ts';
import type { Cluster } from '../cluster.ts';
import { Unreachable } from '../hadoop/errors.ts';
import type { ResourceManager } from '../hadoop/hadoop.ts';
import type { AppReport, ContainerReport, Token } from '../hadoop/records.ts';
import { killHolder, SIGNAL_MS, SIGNAL_REPEAT_MS } from './kill.ts';
import { wordsAt } from './port.ts';
import { failureIn, waitReasonIn } from './reasons.ts';
import { portOf, type HolderTerms, tokenIn } from './script.ts';

/** How long a holder that has been launched has to pass its token out, before another is tried. */
export const SILENT_MS = 30_000;

/** How many useless holders in a row make a new run give up. The RM would go on for ever. */
const MAX_TRIES = 5;

/** A run that can do without a holder tries fewer, and waits only so long while the RM answers. */
const OPTIONAL = { tries: 3, waitMs: 60_000 };

/** A longer time between two looks was an outage of the RM, and says nothing of holders. */
const MAX_GAP_MS = 5000;

/**
 * The Capacity Scheduler's words for a limit that would hold back a run with no holder just the
 * same.
 */
const AM_LIMIT = /AM resource limit exceeded/i;

/** There is no token to be had just now, and nothing has failed. */
export class NoTokenYet extends Error {}

/** The search has given up, as no holder seems ever likely to be of use. */
export class NoUsableHolder extends Error {}

/** What a run's holder and its search work with. */
export interface HolderContext {
  cluster: Cluster;
  checkpoint: Checkpoint;
  /** The application's id. */
  id: string;
  terms: HolderTerms;
  closed: AbortSignal;
}

interface FoundToken {
  number: number;
  container: string;
  token: Token;
}

/** One search, from the loss of a token, or from the start of a run, until a token works. */
export class Search {
  readonly since: number;
  /** The last of YARN's attempts that is known to be of no use. */
  spent = 0;
  #spentAt = -Infinity;
  #signalledAt = -Infinity;
  #failures = 0;
  /**
   * The attempt being looked at. It is `excused` once we have been cut off from it, and its end
   * then counts as no try.
   */
  #current = { number: 0, launchedAt: Infinity, excused: true };
  /** Whether, at the last look, the holder's NM answered on no port. */
  #cutOff = false;
  /** What was wrong with the holder before this one. */
  #lastFailure?: string;
  #waitedMs = 0;
  /** When the RM last answered all that a look asked. */
  #lookedAt: number;

  constructor(private readonly context: HolderContext) {
    this.since = this.#lookedAt = this.#elapsed();
  }

  /** Marks an attempt as of no use, so that the next look replaces its holder. */
  giveUp(attempt: number, reason: string | undefined): void {
    [this.spent, this.#spentAt, this.#lastFailure] = [attempt, this.#elapsed(), reason];
  }

  /**
   * Looks once for the current attempt's token. With none, it throws `NoTokenYet` or
   * `NoUsableHolder`.
   */
  async step(report: AppReport): Promise<FoundToken> {
    const began = this.#elapsed();
    const gapMs = began - this.#lookedAt;
    if (gapMs > MAX_GAP_MS) Object.assign(this.#current, { launchedAt: Infinity, excused: true });
    this.#cutOff = false;
    try {
      return await this.#look(report);
    } catch (error) {
      if (!(error instanceof NoTokenYet)) throw error;
      this.#lookedAt = this.#elapsed();
      if (!this.#dispensable) throw error;
      this.#waitedMs += Math.min(gapMs, MAX_GAP_MS) + this.#lookedAt - began;
      if (this.#cutOff || AM_LIMIT.test(report.diagnostics)) this.#waitedMs = 0;
      if (this.#waitedMs < OPTIONAL.waitMs) throw error;
      throw new NoUsableHolder(
        `YARN gave no usable holder in ${OPTIONAL.waitMs / 1000} s. ${error.cause ?? ''}`.trim(),
      );
    }
  }

  /**
   * Whether the run has had a master. It may then have containers to lose, so it never gives up.
   */
  get #established(): boolean {
    const { checkpoint } = this.context;
    const [anyContainer] = checkpoint.all('container');
    return Boolean(anyContainer ?? checkpoint.get('attempt')?.registered);
  }

  get #dispensable(): boolean {
    return Boolean(this.context.terms.optional) && !this.#established;
  }

  async #look({ attempt: number, diagnostics }: AppReport): Promise<FoundToken> {
    if (number === 0) throw this.#noTokenYet();
    if (number !== this.#current.number) await this.#moveTo(number);
    const { state, container } = await this.#rm.getApplicationAttemptReport(
      this.context.id,
      number,
    );
    if (state === 'waiting') throw this.#noTokenYet(waitReasonIn(diagnostics));
    if (state === 'over' || !container) throw this.#noTokenYet();
    if (number > this.spent) return { number, container, token: await this.#read(container) };
    await this.#replace(container);
    throw this.#noTokenYet();
  }

  #elapsed(): number {
    return this.context.cluster.clock.elapsed();
  }

  get #rm(): ResourceManager {
    return this.context.cluster.hadoop.rm;
  }

  async #moveTo(number: number): Promise<void> {
    const { id, terms } = this.context;
    const { number: last, excused } = this.#current;
    const failures = this.#failures + (excused ? 0 : number - last);
    if (last > 0 && number - 1 > this.spent) {
      const { diagnostics } = await this.#rm.getApplicationAttemptReport(id, number - 1);
      this.#lastFailure = `The last one failed: ${failureIn(diagnostics)}`;
    }
    if (failures >= (terms.optional ? OPTIONAL.tries : MAX_TRIES) && !this.#established) {
      throw new NoUsableHolder(
        `YARN gave no usable holder in ${failures} tries. ${this.#lastFailure}`,
      );
    }
    this.#failures = failures;
    this.#current = { number, launchedAt: Infinity, excused: false };
  }

  async #read(container: string): Promise<Token> {
    const current = this.#current;
    // A restarted RM lists it only once its NM is back.
    const live = await this.#rm.getContainers(this.context.id, current.number);
    const place = live.find(({ id }) => id === container);
    current.launchedAt = Math.min(current.launchedAt, this.#elapsed());
    let trouble: string | undefined;
    try {
      const token = place && tokenIn(await this.#words(place), this.context.terms);
      if (token) return token;
    } catch (error) {
      trouble = `The holder on ${place?.host} ${sentence(error)}`;
      const { cause } = error as Error;
      // The fault is in our login or our trust, and another holder would fare no better.
      if (cause instanceof Unreachable) current.launchedAt = Infinity;
      // With no cause, the words are the holder's own, and it will say no others.
      else if (!cause && this.#dispensable) this.giveUp(current.number, trouble);
      // It is still replaced in time, as the next may be on a node that we reach.
      if (cause && place && !(await this.#reaches(place))) this.#cutOff = current.excused = true;
    }
    if (this.#elapsed() - current.launchedAt >= SILENT_MS) {
      this.giveUp(current.number, trouble ?? 'The last one never passed its token out.');
    }
    throw this.#noTokenYet(trouble);
  }

  /**
   * Whether the NM answers on its RPC port, which tells a closed web port from a broken link. With
   * a broken link, a run with no holder would do no better.
   */
  #reaches({ node }: ContainerReport): Promise<boolean> {
    return this.context.cluster.hadoop.checkNode(node).then(
      () => true,
      () => false,
    );
  }

  async #words({ id, host, httpAddress }: ContainerReport): Promise<string> {
    const { cluster, terms, closed } = this.context;
    const unheard = (where: string, cause: unknown): never => {
      throw new Error(`cannot be heard through ${where}: ${sentence(cause)}`, { cause });
    };
    try {
      return (await cluster.web.diagnostics({ container: id, httpAddress }, closed)) ?? '';
    } catch (error) {
      if (!terms.listens) return unheard("its NodeManager's web port", error);
      const port = portOf(terms, this.#current.number);
      return wordsAt(cluster.clock, host, port, closed).catch((cause) =>
        unheard(`its port ${port}`, cause),
      );
    }
  }

  /**
   * Has YARN replace the holder, while the containers run on. A signal comes before failing the
   * attempt, as the next holder may need this one's room.
   */
  async #replace(container: string): Promise<void> {
    if (this.#elapsed() - this.#signalledAt < SIGNAL_REPEAT_MS) return;
    // The commit fails for a replaced sidecar, which must not kill its successor's holder.
    await this.context.checkpoint.commit();
    this.#signalledAt = this.#elapsed();
    if ((await killHolder(this.#rm, container)) && this.#elapsed() - this.#spentAt < SIGNAL_MS)
      return;
    await this.#rm.failApplicationAttempt(this.context.id, this.#current.number);
  }

  #noTokenYet(reason = this.#lastFailure): NoTokenYet {
    const words = ["Waiting for this run's holder.", reason].filter(Boolean).join(' ');
    return new NoTokenYet(words, { cause: reason });
  }
}
