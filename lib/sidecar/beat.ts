// A counter that the sidecar stores a while after its runs have had news, and that each poll checks.
// A store goes back in the order of time. So if it loses a commit that the sidecar has seen, either
// the next beat finds that, or that beat is lost too. Without it, the loss in a run that has since
// been idle, or has ended, would never be found.
import { type Clock, pause, retryDelayMs } from '../base/clock.ts';
import { isProblem } from '../protocol/problem.ts';
import { type BeatCall, type BeatReply, type LostRun, MAX_BEAT_COMMITS } from '../protocol/rm.ts';

/**
 * The wait between news and its beat. A busy cluster costs one write this often, and each of its
 * busy runs one load.
 */
const BEAT_AFTER_MS = 20_000;

type Seen = BeatCall['commits'][number];

interface BeatDeps {
  clock: Clock;
  closing: AbortSignal;
  send(call: Pick<BeatCall, 'beat' | 'lost' | 'commits'>): Promise<BeatReply>;
  /** The store has gone back, or may have without a word of it reaching us. */
  doubt(certain: boolean): void;
  fenced(): void;
}

/** The sender of a sidecar's beats. It sets no timer while no run has news. */
export class Beat {
  /** The number of the last beat that is known to have been stored. */
  stored = 0;
  /** By run, the last commit of those that have had news since the last beat was sent. */
  readonly #seen = new Map<string, Seen>();
  #lost: LostRun[] = [];
  #due = false;
  #sending?: Promise<void>;
  #cancelTimer?: () => void;

  constructor(private readonly deps: BeatDeps) {
    deps.closing.addEventListener('abort', () => this.#cancelTimer?.());
  }

  /** Notes that a run has seen a new commit, which the next beat will check. */
  follow(run: string, seen: Seen): void {
    const { clock, closing } = this.deps;
    if (closing.aborted) return;
    this.#seen.set(run, seen);
    this.#cancelTimer ??= clock.after(BEAT_AFTER_MS, () => void this.send());
  }

  /** Sends the list of lost runs with a beat, if it has changed, so that `doctor` can read it. */
  carry(lost: LostRun[]): void {
    if (JSON.stringify(lost) === JSON.stringify(this.#lost)) return;
    this.#lost = lost;
    void this.send();
  }

  /** Resolves once a beat that was sent after this call is stored. It never rejects. */
  send(): Promise<void> {
    this.#due = true;
    return (this.#sending ??= this.#sendAll());
  }

  async #sendAll(): Promise<void> {
    const { clock, closing, send, doubt, fenced } = this.deps;
    await Promise.resolve();
    for (let failures = 0; this.#due && !closing.aborted;) {
      this.#cancelTimer?.();
      const taken = [...this.#seen].slice(0, MAX_BEAT_COMMITS);
      for (const [run] of taken) this.#seen.delete(run);
      [this.#due, this.#cancelTimer] = [this.#seen.size > 0, undefined];
      const call = {
        beat: this.stored + 1,
        lost: this.#lost,
        commits: taken.map(([, seen]) => seen),
      };
      try {
        const { wentBack = false } = await send(call);
        this.stored++;
        // A beat whose reply was lost has covered the traces of what that reply said.
        if (wentBack || failures > 0) doubt(wentBack);
        failures = 0;
      } catch (error) {
        if (isProblem(error, 'stale-epoch')) fenced();
        this.#due = true;
        await pause(clock, retryDelayMs(clock, ++failures), closing);
      }
    }
    this.#sending = undefined;
  }
}
