import { isFinal, type RunView, type Status } from '../protocol/api.ts';
import { isProblem, Problem } from '../protocol/problem.ts';
import type { FinalState } from '../protocol/rm.ts';
import type { Client } from './client.ts';
import type { CallOptions } from './options.ts';

/** How a run went. */
export interface Ending {
  run: string;
  state: FinalState;
  /** Why it ended; for a run that failed, the cause. */
  diagnostics: string;
  startedAt: number;
  endedAt?: number;
}

export interface Look {
  /** Left out once another run has begun, as only the current run has one. */
  status?: Status;
  ending?: Ending;
  /** The last version known to be this run's. */
  version: number;
}

/** The API's reads are of whichever run is current. This keeps them to one. */
export class Run {
  constructor(
    readonly client: Client,
    readonly app: string,
    readonly id: string,
  ) {}

  async look(options: CallOptions): Promise<Look> {
    const status = await this.client.status(this.app, options);
    if (status.run === this.id) {
      return { status, ending: endingOf(status), version: status.version };
    }
    const record = await this.record(options);
    return { ending: endingOf(record), version: record.lastVersion ?? record.firstVersion };
  }

  async status(options: CallOptions): Promise<Status> {
    const status = await this.client.status(this.app, options);
    if (status.run === this.id) return status;
    const detail = `Run ${this.id} of ${this.app} has ended, and run ${status.run} has begun.`;
    throw new Problem('wrong-run', detail);
  }

  async record(options: CallOptions): Promise<RunView> {
    const record = (await this.client.runs(this.app, options)).find(({ run }) => run === this.id);
    if (record) return record;
    const why = 'Only the latest runs are kept, and none from before the app was destroyed.';
    throw new Problem('not-found', `${this.app} has no run "${this.id}". ${why}`);
  }

  /** A run never becomes current again, so if it still is after a read, the read was of it. */
  async own<Result>(
    read: Promise<Result>,
    options: CallOptions,
  ): Promise<[result: Result, status: Status]> {
    return [await this.explained(read, options), await this.status(options)];
  }

  /** What a read names may have gone with the run, which is then the better thing to say. */
  explained<Result>(read: Promise<Result>, options: CallOptions): Promise<Result> {
    return read.catch(async (error: unknown) => {
      if (isProblem(error, 'not-found')) await this.status(options);
      throw error;
    });
  }

  /** The options for an order that only this run may take. */
  only(options: CallOptions): CallOptions & { run: string } {
    return { ...options, run: this.id };
  }
}

function endingOf(view: Status | RunView): Ending | undefined {
  const { run, state, diagnostics, startedAt, endedAt } = view;
  return isFinal(state) ? { run, state, diagnostics, startedAt, endedAt } : undefined;
}
