// The loop behind watches, ephemerals and elections: look at how things stand, and put them right.
import type { Change } from './client.ts';
import { hasCode } from './error.ts';
import type { Session } from '../session.ts';

/** The pause after a failed step, which doubles. No watch tells of an ACL that was mended. */
const RETRY_MS = { first: 1000, most: 30_000 };

/** Runs `step` on each new connection and whenever woken, never twice at once. */
export class Upkeep {
  readonly #stops: (() => void)[];
  #followed: (() => void)[] = [];
  #stopped = false;
  #due = false;
  #running?: Promise<void>;
  #retry?: NodeJS.Timeout;
  #failures = 0;
  #reported?: string;

  /** `onError` hears once of a failure that lasts. */
  constructor(
    private readonly session: Session,
    private readonly step: () => Promise<void>,
    private readonly onError = session.report,
  ) {
    this.#stops = [
      session.on('connected', () => this.wake()),
      session.on('refused', () => this.#report(session.refusal!)),
      session.on('closed', () => void this.stop()),
    ];
    queueMicrotask(() => (session.refusal ? this.#report(session.refusal) : this.wake()));
    if (session.closed) void this.stop();
  }

  get stopped(): boolean {
    return this.#stopped;
  }

  /** Has `step` run soon, or once more if it is running. */
  wake(): void {
    this.#due = true;
    // Not at once, as the changes in one chunk from the server need only one step.
    this.#running ??= Promise.resolve().then(() => this.#run());
  }

  /** From now on, wakes for the changes to these paths that `matters` accepts. */
  follow(paths: string[], matters: (change: Change) => boolean = () => true): void {
    for (const stop of this.#followed) stop();
    this.#followed = (this.#stopped ? [] : paths).map((path) =>
      this.session.changes.on(path, (change) => matters(change) && this.wake()),
    );
  }

  /** Calls the user's code, whose failure is no reason to stop. */
  tell(callback: () => void): void {
    try {
      if (!this.#stopped) callback();
    } catch (error) {
      this.#report(error as Error);
    }
  }

  /** Stops for good, and resolves once no step is running. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#retry);
    this.follow([]);
    for (const stop of this.#stops) stop();
    await this.#running;
  }

  async #run(): Promise<void> {
    while (this.#due && !this.#stopped && this.session.connected) {
      this.#due = false;
      clearTimeout(this.#retry);
      try {
        await this.step();
        if (this.#failures > 0) this.#reported = undefined;
        this.#failures = 0;
      } catch (error) {
        if (this.#stopped) break;
        // A new connection wakes the loop before this pause is over.
        const pause = Math.min(RETRY_MS.most, RETRY_MS.first * 2 ** this.#failures++);
        this.#retry = setTimeout(() => this.wake(), pause);
        if (hasCode(error, 'CONNECTION_LOSS')) continue;
        // Wake-ups from during the failed step are dropped, or its own writes would repeat it for
        // ever.
        this.#due = false;
        this.#report(error as Error);
      }
    }
    this.#running = undefined;
  }

  #report(error: Error): void {
    if (this.#stopped || String(error) === this.#reported) return;
    this.#reported = String(error);
    try {
      this.onError(error);
    } catch (thrown) {
      this.session.report(thrown as Error);
    }
  }
}
