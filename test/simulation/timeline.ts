// Virtual time. One event runs at a time, with all the promises that it settles, so a seed decides
// every interleaving.
import { createHash } from 'node:crypto';
import type { Random } from '../support/random.ts';

export const [SECOND, MINUTE] = [1000, 60_000];
const START = Date.UTC(2030, 0);

interface Scheduled {
  at: number;
  call?: () => void;
  owner?: Process;
}

export class Timeline {
  now = START;
  /** Whose event is running. */
  current?: Process;
  failure?: Error;
  /** How often each rare branch was reached. */
  readonly reached: Record<string, number> = {};
  readonly #hash = createHash('sha256');
  /** The next is last. */
  readonly #queue: Scheduled[] = [];

  constructor(
    readonly random: Random,
    private readonly print?: (line: string) => void,
  ) {}

  after(ms: number, call: () => void, owner?: Process) {
    const event: Scheduled = { at: this.now + Math.max(0, Math.ceil(ms)), call, owner };
    this.#insert(event);
    return () => void (event.call = undefined);
  }

  /** Until the time is up, or something fails. */
  async run(ms: number) {
    const until = this.now + ms;
    while (!this.failure && (this.#queue.at(-1)?.at ?? Infinity) <= until) {
      const event = this.#queue.pop();
      const { at, call, owner } = event;
      if (!call || owner?.dead) continue;
      if (owner && owner.pausedUntil > at) {
        this.#insert(Object.assign(event, { at: owner.pausedUntil }));
        continue;
      }
      [this.now, this.current] = [at, owner];
      this.guard(call);
      // Node runs its next tick only once there is no microtask left.
      await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
    }
    if (!this.failure) this.now = until;
  }

  /** For a check that runs inside the product, which would catch what it throws. */
  guard(check: () => void) {
    try {
      check();
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: Error) {
    this.failure ??= error;
  }

  trace(text: string) {
    const line = `${((this.now - START) / SECOND).toFixed(3)} ${text}\n`;
    this.#hash.update(line);
    this.print?.(line);
  }

  reach(branch: string) {
    this.reached[branch] = (this.reached[branch] ?? 0) + 1;
  }

  get hash() {
    return this.#hash.copy().digest('hex');
  }

  #insert(event: Scheduled) {
    let [low, high] = [0, this.#queue.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#queue[middle].at > event.at) low = middle + 1;
      else high = middle;
    }
    this.#queue.splice(low, 0, event);
  }
}

/** A function instance, a sidecar or a user. It is the clock of both the store and the sidecar. */
export class Process {
  dead = false;
  pausedUntil = 0;

  constructor(
    readonly time: Timeline,
    readonly name: string,
    private readonly skewMs = () => 0,
    private readonly stepMs = () => 0,
  ) {}

  elapsed = () => this.time.now + this.skewMs();
  now = () => this.elapsed() + this.stepMs();
  random = () => this.time.random.next();
  id = () => [0, 1].map(() => Math.floor(this.random() * 2 ** 32).toString(36)).join('');
  after = (ms: number, call: () => void) => this.time.after(ms, call, this);

  sleep = (ms: number, signal?: AbortSignal) =>
    new Promise<void>((resolve) => {
      const wake = () => {
        cancel();
        resolve();
      };
      const cancel = this.after(signal?.aborted ? 0 : ms, wake);
      signal?.addEventListener('abort', wake);
    });

  kill() {
    this.time.trace(`${this.name} is killed`);
    this.dead = true;
  }

  pause(ms: number) {
    this.time.trace(`${this.name} is paused for ${ms} ms`);
    this.pausedUntil = Math.max(this.pausedUntil, this.time.now + ms);
  }
}
