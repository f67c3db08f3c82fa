// Keeps a delegation token at hand, for as long as a Kerberos login can be had.
import { type Clock, pause } from '../../../../base/clock.ts';
import { Unreachable } from '../errors.ts';
import type { Token } from '../records.ts';
import { type Issuer, readIdentifier } from './issuer.ts';

/**
 * The longest that a call waits for a token, after the first attempt. Heartbeats wait behind some
 * calls.
 */
const PATIENCE_MS = 2000;
const QUICKEST_RETRY_MS = 500;
/** The longest pause between attempts, and so the longest that a mended login goes unnoticed. */
const SLOWEST_RETRY_MS = 10_000;

interface Held {
  token: Token;
  /**
   * This and `lastsUntil`, the limit of renewal, are by the RM's clock, which is `ahead` of
   * `elapsed`.
   */
  expiresAt: number;
  lastsUntil: number;
  ahead: number;
}

/** Gets a token at the first call, and then renews or replaces it in the background. */
export class Delegation {
  /** The RM's short name for us, once it has given a token. */
  user?: string;
  #held?: Held;
  /**
   * What callers wait for during an attempt. It ends with the attempt or sooner, and never rejects.
   */
  #patience?: Promise<unknown>;
  #fault?: { message: string; retryMs: number; at: number };
  #cancelRefresh?: () => void;
  #closed = false;

  constructor(
    private readonly issuer: Issuer,
    private readonly firstPatienceMs: number,
    /** What to say while an attempt takes long. */
    private readonly slow: string,
    private readonly clock: Clock,
  ) {}

  /** Why the last token could not be had or renewed. The one that is held may still be good. */
  get trouble(): string | undefined {
    return this.#fault?.message;
  }

  /**
   * Returns the token, after a short wait if there is none yet. It throws `Unreachable` if none
   * comes.
   */
  async token(): Promise<Token> {
    const fault = this.#fault;
    if (!this.#held && (!fault || this.clock.elapsed() - fault.at >= fault.retryMs))
      this.#refresh();
    if (!this.#held) await this.#patience;
    if (this.#held) return this.#held.token;
    throw new Unreachable(this.#fault?.message ?? this.slow, false);
  }

  /** Drops a token that the RM has turned down. Until then it is used, whatever our clock says. */
  refused(token: Token): void {
    if (this.#held?.token === token) this.#held = undefined;
  }

  close(): void {
    this.#closed = true;
    this.#cancelRefresh?.();
  }

  #refresh(): void {
    if (this.#patience || this.#closed) return;
    this.#cancelRefresh?.();
    const patienceMs = (this.user ?? this.#fault) ? PATIENCE_MS : this.firstPatienceMs;
    this.#patience = pause(this.clock, patienceMs, undefined, this.#attempt());
  }

  /** Renews or replaces the token, and sets the time of the next attempt. It never rejects. */
  async #attempt(): Promise<void> {
    let nextMs: number;
    try {
      const { expiresAt, ahead } = (this.#held = await this.#obtain());
      this.#fault = undefined;
      // Half of its life is left for a KDC or an RM that is down.
      nextMs = Math.max((expiresAt - ahead - this.clock.elapsed()) / 2, QUICKEST_RETRY_MS);
    } catch (error) {
      const doubled = 2 * (this.#fault?.retryMs ?? QUICKEST_RETRY_MS / 2);
      nextMs = Math.min(doubled, SLOWEST_RETRY_MS);
      this.#fault = {
        message: (error as Error).message,
        retryMs: nextMs,
        at: this.clock.elapsed(),
      };
    }
    this.#patience = undefined;
    if (!this.#held || this.#closed) return;
    this.#cancelRefresh = this.clock.after(nextMs, () => this.#refresh());
  }

  async #obtain(): Promise<Held> {
    const held = this.#held;
    if (held && held.expiresAt < held.lastsUntil) {
      // Whatever keeps it from being renewed, a new one may still be had.
      const expiresAt = await this.issuer.renew(held.token).catch(() => undefined);
      if (expiresAt && this.#held === held) return { ...held, expiresAt };
    }
    const { token, expiresAt } = await this.issuer.issue();
    const { renewer, issuedAt, lastsUntil } = readIdentifier(token);
    this.user = renewer;
    return {
      token,
      expiresAt: Math.min(expiresAt, Number(lastsUntil)),
      lastsUntil: Number(lastsUntil),
      ahead: Number(issuedAt) - this.clock.elapsed(),
    };
  }
}
