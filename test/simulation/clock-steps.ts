// Dates that step, either way, and are put back. The choices come from a stream of their own, and
// only seeds that end in 9 have any, so that every other seed keeps its course.
import { Random } from '../support/random.ts';
import { MINUTE, SECOND } from './timeline.ts';
import type { World } from './world.ts';

const DAY = 24 * 60 * MINUTE;

/** A signature allows the first, and none of the others. */
const SIZES = [45 * SECOND, 20 * MINUTE, DAY, DAY, 365 * DAY];

/** Whose date steps. `serve` has the functions and the sidecar on one machine. */
const VICTIMS = [/^/, /^/, /^functions/, /^functions 0/, /^sidecars/];

export class ClockSteps {
  readonly enabled: boolean;
  /** A timer may fire early: a function began after a step, only its peer stepped, or the step was small. */
  unseen = false;
  #steps = 0;
  #step?: { ms: number; victims: RegExp };
  readonly #random: Random;

  constructor(
    private readonly world: World,
    seed: number,
  ) {
    this.enabled = seed % 10 === 9;
    this.#random = new Random('clock steps', seed);
    if (this.enabled) this.#plan();
  }

  /** For a process that starts now on that machine, how far its date is off at any time. */
  on(machine: string) {
    const offMs = () =>
      !this.world.weather.calm && this.#step?.victims.test(machine) ? this.#step.ms : 0;
    if (machine.startsWith('functions') && this.#steps > 0) this.unseen = true;
    return offMs;
  }

  /** Takes a large step out of a time that a function has written lately. */
  unstepped(at: number) {
    const near = (ms: number) => Math.abs(at - ms - this.world.time.now) < 10 * MINUTE;
    return (
      at -
      (SIZES.slice(1)
        .flatMap((ms) => [ms, -ms])
        .find(near) ?? 0)
    );
  }

  #plan() {
    const { time } = this.world;
    const random = this.#random;
    time.after(random.between(SECOND, 20 * SECOND), () => {
      if (this.world.weather.calm) return;
      const [ms, victims] = [random.pick(SIZES) * random.pick([1, 1, -1]), random.pick(VICTIMS)];
      this.#step = { ms, victims };
      this.#steps++;
      this.unseen ||= victims.source.endsWith('0') || Math.abs(ms) === SIZES[0];
      time.trace(`the date of ${victims} steps by ${ms} ms`);
      time.reach(`a clock steps ${ms > 0 ? 'forward' : 'back'}`);
      time.after(random.between(SECOND, 40 * SECOND), () => {
        this.#step = undefined;
        time.trace('the date is right again');
        this.#plan();
      });
    });
  }
}
