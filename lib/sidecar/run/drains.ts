// Carries out a role's `stop.drain`: the wait between leaving the endpoints and being stopped.
import type { Clock } from '../../base/clock.ts';
import type { CommandOf } from '../../protocol/rm.ts';

/** Holds each release back for its `delayMs`, so that clients see the endpoint go before it does. */
export class Drains {
  readonly #held = new Map<string, () => void>();

  constructor(
    private readonly clock: Clock,
    private readonly execute: (release: CommandOf<'release'>) => void,
  ) {}

  hold({ delayMs = 0, ...release }: CommandOf<'release'>): void {
    if (this.#held.has(release.container)) return;
    const cancel = this.clock.after(delayMs, () => this.execute(release));
    this.#held.set(release.container, cancel);
  }

  /** Forgets the held release of a container that has ended, or is being released now. */
  drop(container: string): void {
    this.#held.get(container)?.();
    this.#held.delete(container);
  }

  /** Forgets every held release. They stay open, so the next sidecar gets them. */
  close(): void {
    for (const container of this.#held.keys()) this.drop(container);
  }
}
