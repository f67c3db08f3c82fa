// Follows a supervisor from its start to that of its program: the check of its data, and its files.
import { pause } from '../../base/clock.ts';
import type { CommandOf } from '../../protocol/rm.ts';
import { isDataMissing, marksOf, untilFound } from './node/marks.ts';
import type { NodeWeb, Whereabouts } from './node/web.ts';

/**
 * `started` waits this long for the verdict on the data, because a successor looks for it only while
 * the launch is open. It cannot wait for ever, as the NM's web port may be closed to the sidecar.
 */
const VERDICT_FIRST_MS = 3000;

/** After this the verdict is sought only once more, at the container's end. */
const VERDICT_WITHIN_MS = 120_000;

/** Reads the marks that a supervisor leaves in its log folder, through the NM's web port. */
export class StartWatch {
  readonly #stopping = new AbortController();
  #judged = false;

  constructor(
    private readonly web: NodeWeb,
    private readonly at: Whereabouts,
    private readonly launch: CommandOf<'launch'>,
    private readonly dataMissing: () => void,
  ) {}

  /** Whether the program may have yet to start although its supervisor runs. */
  get needed(): boolean {
    return this.#expectsData || Boolean(this.launch.files?.length);
  }

  /** Resolves to true once the program has started, and to false if the watch is stopped first. */
  async started(): Promise<boolean> {
    const { web, at } = this;
    const { signal } = this.#stopping;
    if (this.#expectsData) {
      const patience = pause(web.clock, VERDICT_FIRST_MS, signal);
      await Promise.race([this.#awaitVerdict(), patience]);
    }
    if (this.launch.files?.length) {
      await untilFound(
        web,
        signal,
        async () => (await marksOf(web, at, signal))?.has('shipped') || undefined,
      );
    }
    return !signal.aborted && !web.closed;
  }

  /**
   * Seeks the verdict on the data once more, for a container that may have ended before the first
   * look.
   */
  async lastLook(): Promise<void> {
    if (this.#expectsData && !this.#judged) this.#judge(await isDataMissing(this.web, this.at));
  }

  stop(): void {
    this.#stopping.abort();
  }

  get #expectsData(): boolean {
    return Boolean(this.launch.data && this.launch.hadData);
  }

  async #awaitVerdict(): Promise<void> {
    const { web, at } = this;
    const deadline = web.clock.elapsed() + VERDICT_WITHIN_MS;
    const verdict = await untilFound(web, this.#stopping.signal, async () =>
      web.clock.elapsed() < deadline ? isDataMissing(web, at) : 'given up',
    );
    if (verdict !== 'given up') this.#judge(verdict);
  }

  #judge(missing: boolean | undefined): void {
    if (missing === undefined || this.#judged) return;
    this.#judged = true;
    if (missing) this.dataMissing();
  }
}
