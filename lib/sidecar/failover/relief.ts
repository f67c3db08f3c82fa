// Decides when a standby should take over from an active sidecar that has lost the RM or the functions.
// Only one that has just reached both does, so sidecars that have all lost them leave things as they are.
import { type Clock, pause } from '../../base/clock.ts';
import { describe } from '../../base/error-text.ts';
import type { SidecarElection } from './election.ts';

const RECHECK_MS = 2000;

/**
 * The wait before a standby that has just recovered takes over. After an outage that the standby
 * shared, the active sidecar has this long to find that it is over.
 */
export const RECOVERY_MS = 20_000;

/**
 * A sidecar whose check passes just after a futile term has a fault that the check cannot see. After
 * so many of those in a row it waits for CALM_MS before it relieves anybody, and twice as long after
 * each further one. The count starts again once the active sidecar has been well for CALM_MS.
 */
const MAX_UNEXPLAINED = 2;
/** The first wait of a standby that has done no better, and the calm that clears its count. */
export const CALM_MS = 120_000;

/**
 * How a sidecar's time as the active one went. A term is futile if the sidecar never reached the RM
 * in it, or never the functions.
 */
export type Term = 'futile' | 'useful';

interface ReliefDeps {
  election: Pick<SidecarElection, 'activeLacks' | 'changed' | 'volunteer'>;
  clock: Clock;
  /** Rejects unless this sidecar reaches the RM and the functions. */
  check(signal: AbortSignal): Promise<void>;
  log(message: string): void;
}

/** A standby's judgement of when to take over from an active sidecar that has asked for it. */
export class Relief {
  #unexplained = 0;
  #lastWords?: string;

  constructor(private readonly deps: ReliefDeps) {}

  /**
   * Resolves when this sidecar should take over, which no other standby will do until the signal
   * aborts. It rejects if that comes first. `last` is given if its own term has just ended.
   */
  async due(last: Term | undefined, signal: AbortSignal): Promise<void> {
    const { election, log } = this.deps;
    if (last) {
      const unexplained = last === 'futile' && !(await this.#fault(signal));
      this.#unexplained = unexplained ? this.#unexplained + 1 : 0;
    }
    for (;;) {
      await this.#untilAsked(signal);
      if (this.#unexplained >= MAX_UNEXPLAINED) await this.#holdBack(signal);
      if ((await this.#isAble(signal)) && (await this.#hasTurn(signal))) {
        return log(
          `The active sidecar cannot reach ${election.activeLacks}, and this one takes over.`,
        );
      }
    }
  }

  /** Waits until it is time for another try, or until the active sidecar is well or gone. */
  async #holdBack(signal: AbortSignal): Promise<void> {
    const { election, clock } = this.deps;
    const ms = CALM_MS * 2 ** (this.#unexplained - MAX_UNEXPLAINED);
    this.#say(`This one stays a standby for ${ms / 60_000} minutes, as it has done no better.`);
    const over = new AbortController();
    const well = async (): Promise<void> => {
      while (election.activeLacks) await election.changed(over.signal);
    };
    await pause(clock, ms, signal, well());
    over.abort();
  }

  async #untilAsked(signal: AbortSignal): Promise<void> {
    const { election, clock } = this.deps;
    signal.throwIfAborted();
    if (election.activeLacks) return;
    this.#lastWords = undefined;
    const cancel = clock.after(CALM_MS, () => (this.#unexplained = 0));
    try {
      while (!election.activeLacks) await election.changed(signal);
    } finally {
      cancel();
    }
  }

  /** Checks until it can say yes, or until the active sidecar is well or gone. */
  async #isAble(signal: AbortSignal): Promise<boolean> {
    const { election, clock } = this.deps;
    for (let shared = false; election.activeLacks;) {
      const fault = await this.#fault(signal);
      if (!fault && !shared) return true;
      if (fault) this.#say(`This one cannot take over: ${fault}`);
      await pause(clock, fault ? RECHECK_MS : RECOVERY_MS, signal);
      shared = fault !== undefined;
    }
    return false;
  }

  /**
   * Says whether this standby has the turn. Of several that are able one goes ahead, and the others
   * check again.
   */
  async #hasTurn(signal: AbortSignal): Promise<boolean> {
    const { election, clock } = this.deps;
    if (!election.activeLacks) return false;
    const turn = election.volunteer();
    const withdraw = (): void => void turn.release();
    signal.addEventListener('abort', withdraw);
    await pause(clock, RECHECK_MS, signal, turn.granted);
    signal.throwIfAborted();
    if (turn.held() && election.activeLacks) return true;
    signal.removeEventListener('abort', withdraw);
    withdraw();
    return false;
  }

  async #fault(signal: AbortSignal): Promise<string | undefined> {
    signal.throwIfAborted();
    const fault = await this.deps.check(signal).then(() => undefined, describe);
    signal.throwIfAborted();
    return fault;
  }

  #say(words: string): void {
    const { election, log } = this.deps;
    if (words === this.#lastWords || !election.activeLacks) return;
    log(`The active sidecar cannot reach ${election.activeLacks}. ${words}`);
    this.#lastWords = words;
  }
}
