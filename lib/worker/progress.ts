// Sends a worker's progress to the sidecar. Reports are running totals, so only the latest is sent.
import type { SidecarLink } from './sidecar-link.ts';

/** A worker's running totals, by which slow workers are found. */
export interface Progress {
  /** Work done so far, in any unit. */
  units: number;
  /** Time spent on it so far, waits for others left out. */
  busyMs: number;
  /** The units that this worker has to do in all. */
  total?: number;
  /** The units that a restart would keep: those up to the last checkpoint. */
  saved?: number;
  /** Names work during which the worker is not to be called slow, such as an evaluation. */
  phase?: string;
}

/** Sends reports in the background, with one call in flight at a time. */
export class ProgressSender {
  #latest = '';
  #sending?: Promise<void>;

  constructor(
    private readonly link: SidecarLink,
    private readonly signal: AbortSignal,
    private readonly log: (message: string) => void,
  ) {}

  report({ units, busyMs, total, saved, phase }: Progress): void {
    const numbers = [units, busyMs, total ?? 0, saved ?? 0];
    if (!numbers.every((value) => Number.isFinite(value) && value >= 0)) {
      throw new RangeError('units, busyMs, total and saved must be numbers of 0 or more.');
    }
    this.#latest = JSON.stringify({ units, busyMs, total, saved, phase });
    this.#sending ??= this.#send();
  }

  /** Resolves once the latest report has been sent, or given up. */
  async flushed(): Promise<void> {
    await this.#sending;
  }

  async #send(): Promise<void> {
    let sent: string | undefined;
    const body = (): string => (sent = this.#latest);
    try {
      do await this.link.call({ path: '/v1/progress', body, signal: this.signal });
      while (sent !== this.#latest);
    } catch (error) {
      if (!this.signal.aborted && !this.link.dismissed.aborted) this.log((error as Error).message);
    }
    this.#sending = undefined;
  }
}
