// Paces the making of a run's pods.
import pLimit, { type LimitFunction } from 'p-limit';
import { pause, retryDelayMs, systemClock } from '../../protocol/clock.ts';
import { MAX_CALLS } from './api/client.ts';

/** Leaves room for the calls that launch and release. */
export const AT_ONCE = MAX_CALLS / 2;
/** The other half is still in flight while a wave forms, so the API server does not wait for it. */
const WAVE = AT_ONCE / 2;
/** A wave goes short after this, as slow or refused calls may hold the other places. */
const WAVE_MS = 200;

interface Role {
  limit: LimitFunction;
  failures: number;
  wave?: { size: number; go(): void; gone: Promise<void> };
}

/** By role: one whose pods are refused, by a quota say, slows down as a whole and holds up no other. */
export class Turns {
  readonly #roles = new Map<string, Role>();

  constructor(
    private readonly closed: AbortSignal,
    /** A pod has been made, and more of its role wait their turn. */
    private readonly busy: () => void,
  ) {}

  take(name: string, create: () => Promise<unknown>): Promise<void> {
    const role = this.#roles.get(name) ?? { limit: pLimit(AT_ONCE), failures: 0 };
    this.#roles.set(name, role);
    return role.limit(async () => {
      try {
        await this.#joinWave(role);
        await create();
        role.failures = 0;
        if (role.limit.pendingCount > 0) this.busy();
      } catch {
        await pause(systemClock, retryDelayMs(systemClock, ++role.failures), this.closed);
      }
    });
  }

  /** Calls go out together, so that each reply does not wake every program for one more pod. */
  #joinWave(role: Role): Promise<void> {
    if (!role.wave) {
      let go = (): void => {};
      const full = new Promise<void>((resolve) => (go = resolve));
      const gone = pause(systemClock, WAVE_MS, this.closed, full).then(() => {
        if (role.wave?.gone === gone) role.wave = undefined;
      });
      role.wave = { size: 0, go, gone };
    }
    const { wave } = role;
    if (++wave.size === WAVE || role.limit.pendingCount === 0) {
      role.wave = undefined;
      wave.go();
    }
    return wave.gone;
  }
}
