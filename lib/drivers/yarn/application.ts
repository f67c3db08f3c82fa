// One run's YARN application, as the RM's client port sees it.
import { randomBytes } from 'node:crypto';
import { pause } from '../../base/clock.ts';
import type { Resumption, RunListener } from '../../protocol/driver.ts';
import type { EventOf, RunRef } from '../../protocol/rm.ts';
import { sentence } from '../kit/sentence.ts';
import type { Caveats } from './caveats.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Cluster } from './cluster.ts';
import { rmTokenIn } from './hadoop/login/login.ts';
import type { AppReport, Token } from './hadoop/records.ts';
import { Holder } from './holder/holder.ts';
import { holderLaunch, type HolderTerms } from './holder/script.ts';
import { NoUsableHolder } from './holder/search.ts';
import { passedOn } from './node/launch.ts';
import { pollingMs } from './polling.ts';
import { isRemote } from './refusals.ts';
import { APPLICATION_TYPE, endStray, ownApplications, RUN_TAG } from './strays.ts';

const SLOWEST_POLL_MS = 1000;

/** The token usually takes a few milliseconds. */
const TOKEN_MS = 5000;

/** Thrown when the RM will have no more to do with the run. It carries the event that says so. */
export class Ended extends Error {
  constructor(readonly event: EventOf<'rm-ended'>) {
    super(event.state);
  }
}

const ended = (state: string, message: string): Ended =>
  new Ended({ type: 'rm-ended', state, message });

/** Submits a run's application, gets its master's token, and finds out whether it is over. */
export class Application {
  #holder?: Holder;
  #submitted = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly checkpoint: Checkpoint,
    private readonly run: RunRef,
    private readonly wants: Omit<Resumption, 'checkpoint'>,
    private readonly listener: Pick<RunListener, 'warn'>,
    private readonly caveats: Caveats,
    private readonly closed: AbortSignal,
  ) {
    // A store that has gone back may have lost the first report.
    this.#tellOfNoHolder();
  }

  get id(): string | undefined {
    return this.checkpoint.get('application')?.id;
  }

  /**
   * The run's holder, if it has one. That is fixed at the submission, whatever this sidecar's flags
   * say.
   */
  get holder(): Holder | undefined {
    if (this.#holder) return this.#holder;
    const { id = '', holder: terms } = this.checkpoint.get('application') ?? {};
    const { cluster, checkpoint, closed } = this;
    return (this.#holder = terms && new Holder({ cluster, checkpoint, id, terms, closed }));
  }

  /**
   * Returns the master's token, going on from wherever an earlier sidecar stopped. The token is put
   * in the checkpoint, and the caller must commit it.
   */
  async token(): Promise<Token> {
    const stored = this.checkpoint.get('amrm-token');
    if (stored && this.holder?.hasToken !== false) return stored;
    try {
      if (!stored && !this.#submitted) await this.#submit();
      return await (this.holder?.fetchToken(() => this.report()) ?? this.#shownToken());
    } catch (error) {
      // The RM may also refuse a holder, as when it cannot renew the tokens that come with one.
      const refused = error instanceof Ended && error.event.state === 'failed' && !stored;
      if (this.holder?.context.terms.optional && (refused || error instanceof NoUsableHolder)) {
        await this.#forgoHolder(
          error instanceof Ended ? `${error.event.message}` : sentence(error),
        );
        return this.token();
      }
      if (!(error instanceof NoUsableHolder)) throw error;
      await this.kill(error.message);
      throw ended('failed', `${this.id}: ${error.message}`);
    }
  }

  /** Kills the application. This is for one that has no master to finish it. */
  async kill(diagnostics: string): Promise<void> {
    // The commit is the fence: a sidecar that has been replaced must not kill its successor's run.
    await this.checkpoint.commit();
    await this.cluster.hadoop.rm.forceKillApplication(this.id ?? '', diagnostics);
  }

  /** Returns the RM's report on the application. Throws `Ended` if it is over. */
  async report(): Promise<AppReport> {
    const { id = '' } = this;
    const report = await this.cluster.hadoop.rm.getApplicationReport(id).catch((error: unknown) => {
      if (!isRemote(error, 'ApplicationNotFoundException')) throw error;
      const hint = 'One that restarts keeps its applications only with recovery enabled.';
      throw ended('failed', `The ResourceManager no longer knows ${id}. ${hint}`);
    });
    const { state, finalStatus, diagnostics } = report;
    if (state !== 'finished' && state !== 'failed' && state !== 'killed') return report;
    const outcome = state === 'finished' ? finalStatus : state;
    const words = `${id}: ${sentence(diagnostics || state)}`;
    const refused = state === 'failed' && !this.checkpoint.get('amrm-token');
    throw ended(outcome === 'ended' ? 'stopped' : outcome, refused ? this.#advise(words) : words);
  }

  /** Gives the application up for another, since YARN fixes at the submission who runs the master. */
  async #forgoHolder(reason: string): Promise<void> {
    const { checkpoint, cluster, id = '' } = this;
    this.#goWithout(reason);
    for (const kind of ['amrm-token', 'attempt', 'application'] as const)
      checkpoint.delete(kind, '');
    [this.#holder, this.#submitted] = [undefined, false];
    // The commit comes before the kill, or a successor would take the kill for the end of the run.
    await checkpoint.commit();
    // If this fails, the next submission finds the application and ends it.
    await cluster.hadoop.rm
      .forceKillApplication(id, `Its run goes on without a holder. ${reason}`)
      .catch(() => {});
  }

  #goWithout(reason: string): void {
    this.checkpoint.put('no-holder', '', reason);
    this.listener.warn(`It goes without a holder. ${reason}`);
    this.#tellOfNoHolder();
  }

  #tellOfNoHolder(): void {
    const reason = this.checkpoint.get('no-holder');
    if (reason) this.caveats.noHolder(reason);
  }

  /**
   * Decides whether an application that is about to be made gets a holder, and returns its terms if
   * so.
   */
  #holderTerms(): HolderTerms | undefined {
    const { holders, holderObstacle, hadoop } = this.cluster;
    const optional = holders === 'services';
    if (!holders || (optional && (!this.wants.hasService || this.checkpoint.get('no-holder'))))
      return undefined;
    if (holderObstacle) return void this.#goWithout(holderObstacle.message);
    // Even beside a Kerberos login, which may be only a variable that the shell has set.
    const listens = hadoop.secure && Boolean(rmTokenIn(hadoop.tokenFile));
    return { key: randomBytes(32), listens, optional };
  }

  async #shownToken(): Promise<Token> {
    const { closed } = this;
    const { clock } = this.cluster;
    for (const since = clock.elapsed(); ; closed.throwIfAborted()) {
      const { id, user, token } = await this.report();
      if (token) {
        this.checkpoint.put('amrm-token', '', token);
        return token;
      }
      if (clock.elapsed() - since > TOKEN_MS) {
        throw new Error(
          `The ResourceManager has not given out the token of ${id}, which it shows only to ` +
            `user ${user}. If the sidecar runs as another, set HADOOP_USER_NAME.`,
        );
      }
      await pause(clock, pollingMs(clock, since, SLOWEST_POLL_MS), closed);
    }
  }

  async #submit(): Promise<void> {
    const { run, cluster, checkpoint } = this;
    const { queue } = this.wants;
    const { hadoop, ownerTag } = cluster;
    if (!this.id) await this.#endForgotten();
    try {
      const id = this.id ?? (await hadoop.rm.getNewApplication()).id;
      if (!this.id) {
        const holder = this.#holderTerms();
        checkpoint.put('application', '', { format: 1, id, user: hadoop.user, holder });
        await checkpoint.commit();
      }
      // The RM renews the tokens of an application's master, and log aggregation needs them.
      const credentials = hadoop.tokenFile && passedOn(hadoop.tokenFile.current());
      const master = this.holder && holderLaunch(this.holder.context.terms, credentials);
      const named = { name: run.app, type: APPLICATION_TYPE, tags: [RUN_TAG + run.run, ownerTag] };
      await hadoop.rm.submitApplication({ id, queue, master, ...named });
      this.#submitted = true;
    } catch (error) {
      if (!isRemote(error)) throw error;
      throw ended('failed', this.#advise(`The application was refused: ${sentence(error)}`));
    }
  }

  /**
   * Ends any application that the run already has. A store that has gone back to before the run's
   * first submission has forgotten it.
   */
  async #endForgotten(): Promise<void> {
    const found = await ownApplications(this.cluster, this.run);
    // The commit is the fence: a replaced sidecar would take its successor's application for forgotten.
    if (found.length > 0) await this.checkpoint.commit();
    for (const { report } of found) await endStray(this.cluster, report, this.closed);
  }

  #advise(words: string): string {
    if (/Failed to renew token/i.test(words)) {
      const file = this.cluster.hadoop.tokenFile?.path;
      return `${words} Put live tokens in ${file}, with the ResourceManager's user as their renewer.`;
    }
    if (!/queue/i.test(words)) return words;
    return `${words} Set the spec's \`queue\` to a leaf queue that this user may submit to.`;
  }
}
