// Keeps one run's Service in being, from its first pod with a stable name until the run is over.
import { type Clock, pause, retryDelayMs } from '../../base/clock.ts';
import type { RunRef } from '../../protocol/rm.ts';
import { hasStatus } from './api/client.ts';
import { Denied, type Services } from './services.ts';

/** The end of a run waits no longer than this for its Service to go. A later sidecar tidies up. */
const REMOVAL_TRIES = 4;

/** The statuses of a missing right, a quota or an admission policy. */
const REFUSALS = [400, 403, 422];

/** One run's claim on its app's Service. */
export class RunService {
  /** The run is over, and nothing more will be done about its Service. */
  removed = false;
  #check?: Promise<boolean>;
  #keeping = false;
  #removing = false;
  #denied = false;

  constructor(
    private readonly services: Services,
    private readonly ref: RunRef,
    private readonly checkMs: number,
    private readonly clock: Clock,
    private readonly closed: AbortSignal,
    private readonly warn: (message: string) => void,
  ) {}

  /** Says whether a new pod can have a stable name. Rejects if Kubernetes could not be asked. */
  isAvailable(): Promise<boolean> {
    if (this.#removing) return Promise.resolve(false);
    const check = (this.#check ??= this.#claim().catch((error) => {
      this.#check = undefined;
      throw error;
    }));
    this.keep();
    return check;
  }

  /** From now on the Service is checked regularly, as it may be deleted, or a right be granted. */
  keep(): void {
    if (this.#keeping) return;
    this.#keeping = true;
    void (async () => {
      while (!this.closed.aborted && !this.#removing) {
        await this.isAvailable().catch(() => {});
        await pause(this.clock, this.checkMs, this.closed);
        if (!this.#removing) this.#check = undefined;
      }
    })();
  }

  /**
   * Deletes the Service, and calls `then`. It does so even if this driver made none, as an earlier
   * one may have.
   */
  remove(then: () => void): void {
    if (this.#removing) return;
    this.#removing = true;
    void this.#release().then(() => {
      this.removed = true;
      then();
    });
  }

  async #claim(): Promise<boolean> {
    try {
      await this.services.claim(this.ref, this.closed);
      this.#denied = false;
      return true;
    } catch (error) {
      if (!(error instanceof Denied) && !hasStatus(error, ...REFUSALS)) throw error;
      const warning =
        error instanceof Denied
          ? `References to its new pods give IP addresses, and not names: ${error.message}`
          : this.services.warningOf(error);
      if (warning && !this.#denied) this.warn(warning);
      this.#denied = true;
      return false;
    }
  }

  async #release(): Promise<void> {
    // A Service that is being made would otherwise appear after its removal.
    await this.#check?.catch(() => {});
    for (let tries = 1; tries <= REMOVAL_TRIES && !this.closed.aborted; tries++) {
      try {
        return await this.services.release(this.ref, this.closed);
      } catch (error) {
        if (hasStatus(error, ...REFUSALS)) return;
        await pause(this.clock, retryDelayMs(this.clock, tries), this.closed);
      }
    }
  }
}
