// Keeps a delegation token at hand, for as long as a Kerberos login can be had.
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_TIMER_MS } from '../../../../base/clock.ts';
import { Unreachable } from '../errors.ts';
import type { Token } from '../records.ts';
import { type Issuer, readIdentifier } from './issuer.ts';

/** Heartbeats wait behind some calls. So once there has been a token, no call waits longer. */
const PATIENCE_MS = 2000;
const QUICKEST_RETRY_MS = 500;
/** Also the longest that a mended login goes unnoticed. */
const SLOWEST_RETRY_MS = 10_000;

interface Held {
  token: Token;
  /** By the RM's clock, which is `ahead` of our monotonic one. */
  expiresAt: number;
  lastsUntil: number;
  ahead: number;
}

export class Delegation {
  /** The RM's short name for us, once it has given a token. */
  user?: string;
  #held?: Held;
  /** Set during an attempt. It ends with the attempt or sooner, and never rejects. */
  #patience?: Promise<unknown>;
  #fault?: { message: string; retryMs: number; at: number };
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(
    private readonly issuer: Issuer,
    private readonly firstPatienceMs: number,
    /** What to say while an attempt takes long. */
    private readonly slow: string,
  ) {}

  /** Why the last token could not be had or renewed. The one that is held may still be good. */
  get trouble(): string | undefined {
    return this.#fault?.message;
  }

  async token(): Promise<Token> {
    const fault = this.#fault;
    if (!this.#held && (!fault || performance.now() - fault.at >= fault.retryMs)) this.#refresh();
    if (!this.#held) await this.#patience;
    if (this.#held) return this.#held.token;
    throw new Unreachable(this.#fault?.message ?? this.slow, false);
  }

  /** The RM is the judge of a token, so one is used until then, whatever our clock says. */
  refused(token: Token): void {
    if (this.#held?.token === token) this.#held = undefined;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  #refresh(): void {
    if (this.#patience || this.#closed) return;
    clearTimeout(this.#timer);
    const patienceMs = (this.user ?? this.#fault) ? PATIENCE_MS : this.firstPatienceMs;
    const done = this.#obtain()
      .then(
        (held) => {
          [this.#held, this.#fault] = [held, undefined];
          // Half of its life is left for a KDC or an RM that is down.
          return Math.max((held.expiresAt - held.ahead - performance.now()) / 2, QUICKEST_RETRY_MS);
        },
        ({ message }: Error) => {
          const doubled = 2 * (this.#fault?.retryMs ?? QUICKEST_RETRY_MS / 2);
          this.#fault = {
            message,
            retryMs: Math.min(doubled, SLOWEST_RETRY_MS),
            at: performance.now(),
          };
          return this.#fault.retryMs;
        },
      )
      .then((nextMs) => {
        this.#patience = undefined;
        if (!this.#held || this.#closed) return;
        this.#timer = setTimeout(() => this.#refresh(), Math.min(nextMs, MAX_TIMER_MS)).unref();
      });
    this.#patience = Promise.race([done, sleep(patienceMs, null, { ref: false })]);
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
      ahead: Number(issuedAt) - performance.now(),
    };
  }
}
