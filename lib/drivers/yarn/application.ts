// One run's YARN application, as the RM's client port sees it.
import { pause, systemClock } from '../../protocol/clock.ts';
import type { EventOf, RunRef } from '../../protocol/rm.ts';
import { sentence } from '../sentence.ts';
import { pollingMs } from './alarm.ts';
import type { Checkpoint } from './checkpoint.ts';
import { KERBEROS_REFUSAL } from './hadoop/errors.ts';
import type { ResourceManager } from './hadoop/hadoop.ts';
import type { AppReport, Token } from './hadoop/records.ts';
import { isRemote } from './refusals.ts';

const TYPE = 'herdwick';
const SLOWEST_POLL_MS = 1000;

/** The token usually takes a few milliseconds. */
const TOKEN_MS = 5000;

/** The RM will have no more to do with the run. */
export class Ended extends Error {
  constructor(readonly event: EventOf<'rm-ended'>) {
    super(event.state);
  }
}

const ended = (state: string, message: string): Ended =>
  new Ended({ type: 'rm-ended', state, message });

export class Application {
  constructor(
    private readonly rm: ResourceManager,
    private readonly checkpoint: Checkpoint,
    private readonly run: RunRef,
    private readonly queue: string | undefined,
  ) {}

  get id(): string | undefined {
    return this.checkpoint.get('application')?.id;
  }

  /** Goes on from wherever an earlier sidecar stopped. The token is staged, not yet stored. */
  async token(closed: AbortSignal): Promise<Token> {
    const stored = this.checkpoint.get('amrm-token');
    if (stored) return stored;
    await this.#submit();
    for (const since = Date.now(); ; closed.throwIfAborted()) {
      const { id, user, token } = await this.report();
      if (token) {
        this.checkpoint.put('amrm-token', '', token);
        return token;
      }
      if (Date.now() - since > TOKEN_MS) {
        throw new Error(
          `The ResourceManager has not given out the token of ${id}, which it shows only to ` +
            `user ${user}. If the sidecar runs as another, set HADOOP_USER_NAME.`,
        );
      }
      await pause(systemClock, pollingMs(since, SLOWEST_POLL_MS), closed);
    }
  }

  /** Throws `Ended` if the application is over. */
  async report(): Promise<AppReport> {
    const { id = '' } = this;
    const report = await this.rm.getApplicationReport(id).catch((error: unknown) => {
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

  async #submit(): Promise<void> {
    try {
      const id = this.id ?? (await this.rm.getNewApplication()).id;
      if (this.checkpoint.put('application', '', { format: 1, id })) await this.checkpoint.commit();
      const { queue, run } = this;
      const tags = [`herdwick-run-${run.run}`];
      await this.rm.submitApplication({ id, name: run.app, queue, type: TYPE, tags });
    } catch (error) {
      if (!isRemote(error)) throw error;
      if (error.message === KERBEROS_REFUSAL) throw ended('failed', error.message);
      throw ended('failed', this.#advise(`The application was refused: ${sentence(error)}`));
    }
  }

  #advise(words: string): string {
    if (!/queue/i.test(words)) return words;
    return `${words} Set the spec's \`queue\` to a leaf queue that this user may submit to.`;
  }
}
