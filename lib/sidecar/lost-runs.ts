// Runs that have live containers, and that the functions do not know. Nothing stops them by itself,
// as an operator may yet restore the store. Only another run of the same app does, before it launches.
import { Alarm } from '../base/alarm.ts';
import { type Clock, retryDelayMs } from '../base/clock.ts';
import { describe } from '../base/error-text.ts';
import { type Driver, runKey, type Unattached } from '../protocol/driver.ts';
import { isProblem } from '../protocol/problem.ts';
import { type LostRun, MAX_LOST_RUNS, MAX_NAMED_CONTAINERS, type RunRef } from '../protocol/rm.ts';
import type { Obstacle } from './run/launch-gate.ts';

/** How often the driver is asked again: while a run waits for lost ones to end, and otherwise. */
const ENDING_LOOK_MS = 250;
const IDLE_LOOK_MS = 10_000;

/** A driver that fails this often in a row is worth a line in status. */
const NOTEWORTHY_FAILURES = 5;

interface LostRunsDeps {
  driver: Driver;
  clock: Clock;
  closing: AbortSignal;
  log(message: string): void;
  /** Rejects as an events call for the run would. */
  probe(run: RunRef): Promise<void>;
  /** Whether the app's current run has asked for a container. */
  isWanted(app: string): boolean;
  /** The list or an obstacle may have changed. */
  changed(): void;
}

/** The watch over lost runs, which also holds back the launches that one of them would double. */
export class LostRuns {
  #runs: Unattached[] = [];
  /** The apps of which the driver has to be asked anew, with the count of doubts when that arose. */
  readonly #doubted = new Map<string, number>();
  #doubts = 0;
  #surveyed = false;
  #trouble?: string;
  /** Runs that the functions had finished. What is left of them is on hosts that were given up. */
  readonly #givenUp = new Set<string>();
  readonly #stopping = new Set<string>();
  #watching = false;
  readonly #alarm: Alarm;

  constructor(private readonly deps: LostRunsDeps) {
    this.#alarm = new Alarm(deps.clock, deps.closing);
  }

  /** The lost runs, as `doctor` shows them. */
  get list(): LostRun[] {
    return this.#runs.slice(0, MAX_LOST_RUNS).map(({ app, run, containers }) => ({
      app,
      run,
      count: containers.length,
      containers: containers.slice(0, MAX_NAMED_CONTAINERS),
    }));
  }

  /**
   * Starts the watch. Call it only once every listed run is attached, or those would count as lost.
   */
  begin(): void {
    if (!this.#watching) void this.#watch();
    this.#watching = true;
  }

  /** Returns an obstacle while the app has a lost run, or might have one. */
  obstacleTo(app: string): Obstacle | undefined {
    const lost = this.#runs.find((each) => each.app === app);
    if (lost && this.#stopping.has(runKey(lost))) {
      return { reason: `Waiting for the end of run ${lost.run}, which the store has lost.` };
    }
    return lost || !this.#surveyed || this.#doubted.has(app)
      ? { reason: this.#trouble }
      : undefined;
  }

  /** The functions have refused the run. `finished` is whether they gave it a final state. */
  refused(run: RunRef, finished: boolean): void {
    if (finished) return void this.#givenUp.add(runKey(run));
    this.#doubted.set(run.app, ++this.#doubts);
    this.#alarm.ring();
  }

  /** The run is attached, so the functions may know it again, or its app has become wanted. */
  reconsider({ app }: RunRef): void {
    if (this.#runs.some((each) => each.app === app)) this.#alarm.ring();
  }

  async #watch(): Promise<void> {
    const { clock, closing } = this.deps;
    for (let failures = 0; !closing.aborted;) {
      let restMs: number;
      try {
        await this.#survey();
        [failures, this.#trouble] = [0, undefined];
        const ending = this.#runs.some(({ app }) => this.deps.isWanted(app));
        restMs = ending ? ENDING_LOOK_MS : this.#runs.length > 0 ? IDLE_LOOK_MS : Infinity;
      } catch (error) {
        restMs = retryDelayMs(clock, ++failures);
        if (failures >= NOTEWORTHY_FAILURES) {
          this.#trouble = `Cannot tell whether an earlier run still has containers: ${describe(error)}`;
        }
      }
      if (closing.aborted) return;
      this.deps.changed();
      // With nothing to look at it sets no timer, so an idle sidecar stays idle.
      await this.#alarm.sleep(restMs);
    }
  }

  async #survey(): Promise<void> {
    const { driver, log, isWanted } = this.deps;
    const [doubts, givenUp] = [this.#doubts, [...this.#givenUp]];
    const found = await driver.unattached();
    const keys = new Set(found.map(runKey));
    const known = new Set(this.#runs.map(runKey));
    for (const key of [...givenUp, ...this.#stopping]) {
      if (keys.has(key)) continue;
      this.#givenUp.delete(key);
      this.#stopping.delete(key);
    }
    this.#runs = found.filter((run) => !this.#givenUp.has(runKey(run)));
    this.#surveyed = true;
    for (const [app, since] of this.#doubted) if (since <= doubts) this.#doubted.delete(app);

    for (const lost of this.#runs) {
      if (known.has(runKey(lost))) continue;
      log(
        `${lost.app}: The store has lost run ${lost.run}, whose containers still run: ` +
          `${lost.containers.join(', ')}. They are left alone until ${lost.app} runs again.`,
      );
    }
    for (const lost of this.#runs) if (isWanted(lost.app)) await this.#stop(lost);
  }

  async #stop({ app, run }: RunRef): Promise<void> {
    const { driver, log, probe, closing } = this.deps;
    if (!this.#stopping.has(runKey({ app, run }))) {
      // A sidecar that has been replaced would take its successor's run for a lost one.
      const unknown = await probe({ app, run }).then(
        () => false,
        (error: unknown) => isProblem(error, 'not-found', 'wrong-run') || Promise.reject(error),
      );
      if (!unknown || closing.aborted) return;
      this.#stopping.add(runKey({ app, run }));
      log(
        `${app}: Stopping the containers of the lost run ${run}, as another run needs their place.`,
      );
    }
    driver.stopUnattached({ app, run });
  }
}
