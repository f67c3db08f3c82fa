// Storms of faults under a flexing user. After each, the processes must come to equal the spec.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Closers } from '../../bin/closers.ts';
import { isRunning } from '../../lib/drivers/local/processes.ts';
import { waitFor } from '../clusters/wait.ts';
import { Random } from '../support/random.ts';
import { Faults } from './faults.ts';
import { violationsIn } from './judge.ts';
import { schedule } from './schedule.ts';
import { openSite, type Site } from './site.ts';
import { User } from './user.ts';

const STORM_MS = 60_000;
/** Only catches an app that is stuck: the machine may be busy. */
const SETTLE_MS = 120_000;
/** How long the end state is watched for a change. */
const QUIET_MS = 5_000;
const MAX_THINKING_MS = 1_500;

export interface Options {
  seed: number;
  durationMs: number;
  signal?: AbortSignal;
  say?: (line: string) => void;
  /** Breaks the site before the first storm, to show that a run can fail. */
  sabotage?: (site: Site) => Promise<void>;
}

/** The folder, with the journal and each part's log, is kept only if there are violations. */
export async function runChaos(options: Options) {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-chaos-'));
  const ending = new AbortController();
  const signal = AbortSignal.any([ending.signal, options.signal ?? ending.signal]);
  setMaxListeners(0, signal);
  let report;
  try {
    report = await Closers.around(async (closers) => {
      const site = await openSite(closers, dir, signal);
      return new Run(site, { say() {}, ...options, signal }, (why) => ending.abort(why)).play();
    });
    return { ...report, dir };
  } finally {
    const keep = report ? report.violations.length > 0 : !options.signal?.aborted;
    if (!keep) rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
}

class Run {
  readonly #user: User;
  readonly #faults: Faults;
  readonly #schedule: ReturnType<typeof schedule>;
  readonly #thinking: Random;
  readonly #settledInMs: number[] = [];
  #failure?: Error;

  constructor(
    private readonly site: Site,
    private readonly options: Required<Options>,
    private readonly abort: (why: Error) => void,
  ) {
    const { seed, signal, say } = options;
    this.#user = new User(site, seed, signal);
    this.#faults = new Faults(site, signal, say, this.#fail);
    this.#schedule = schedule(seed);
    this.#thinking = new Random('thinking', seed);
  }

  /** The first failure stops all that is under way. Those that follow are its echoes. */
  readonly #fail = (error: Error): void => {
    if (!this.options.signal.aborted) this.#failure = error;
    this.abort(error);
  };

  async play() {
    await this.#storms().catch(this.#fail);
    await this.#faults.healed();
    if (!this.#failure) this.options.signal.throwIfAborted();
    const { journal, terms } = this.site;
    return {
      violations: [...this.#violations(), ...(this.#failure ? [this.#failure.message] : [])],
      faults: this.#faults.done,
      flexes: journal.count('flex-acknowledged'),
      repeatedFlexes: this.#user.repeated,
      terms: terms().length,
      started: journal.count('started'),
      stopped: journal.count('told-to-stop'),
      living: journal.living().length,
      wanted: this.#user.instances.length,
      settledInMs: this.#settledInMs,
    };
  }

  async #storms(): Promise<void> {
    const { durationMs, signal, say, sabotage } = this.options;
    await this.#user.apply();
    await this.#settle();
    await sabotage?.(this.site);
    for (const end = Date.now() + durationMs; Date.now() < end;) {
      const calmAt = Math.min(end, Date.now() + STORM_MS);
      await Promise.all([this.#strike(calmAt), this.#flex(calmAt)].map((p) => p.catch(this.#fail)));
      await this.#faults.healed();
      const healedAt = Date.now();
      // Processes that merely run on would not show a cluster that can no longer act.
      await this.#user.flex();
      await this.#settle();
      this.#settledInMs.push(Date.now() - healedAt);
      say(`calm: the processes equal the spec after ${this.#settledInMs.at(-1)} ms`);
      if (this.#violations().length > 0) return;
    }
    const { length } = this.site.journal.entries();
    await sleep(QUIET_MS, undefined, { signal });
    this.#faults.checkParts();
    if (this.site.journal.entries().length > length || this.#difference()) {
      throw new Error('The processes changed again after they had come to equal the spec.');
    }
  }

  async #strike(calmAt: number): Promise<void> {
    while (Date.now() < calmAt) {
      const fault = this.#schedule.next().value;
      await sleep(fault.afterMs, undefined, { signal: this.options.signal });
      await this.#faults.begin(fault);
    }
  }

  async #flex(calmAt: number): Promise<void> {
    const { signal } = this.options;
    while (Date.now() < calmAt) {
      await this.#user.flex();
      await sleep(this.#thinking.between(0, MAX_THINKING_MS), undefined, { signal });
    }
  }

  async #settle(): Promise<void> {
    const deadline = Date.now() + SETTLE_MS;
    const settled = () => {
      this.#faults.checkParts();
      const difference = this.#difference();
      // A double is a violation already, and may never go away.
      if (difference && (Date.now() > deadline || this.site.journal.count('doubled') > 0)) {
        throw new Error(`The processes do not equal the spec: ${difference}.`);
      }
      return !difference;
    };
    await waitFor('the processes', settled, { intervalMs: 100, signal: this.options.signal });
  }

  /** Empty if each instance has one process, which is not on its way out, and there is no other. */
  #difference(): string {
    const { journal } = this.site;
    const leaving = journal.entries().filter(({ type }) => type === 'told-to-stop');
    const missing = new Set(this.#user.instances);
    const extra = journal.living().flatMap(({ instance, pid, start }) => {
      const leaves = leaving.some((each) => each.pid === pid && each.start === start);
      return !leaves && missing.delete(instance) ? [] : `${instance} is one too many`;
    });
    return [...extra, ...[...missing].map((instance) => `${instance} is missing`)].join(', ');
  }

  #violations(): string[] {
    return violationsIn(this.site.journal.entries(), isRunning);
  }
}
