// Paces the making of a run's pods.
import pLimit, { type LimitFunction } from 'p-limit';
import { type Clock, pause, retryDelayMs } from '../../base/clock.ts';
import { MAX_CALLS } from './api/transport.ts';

/** Leaves room for the calls that launch and release. */
const AT_ONCE = MAX_CALLS / 2;

/**
 * Limits the creates at once by role. One whose pods are refused, by a quota say, slows down as a
 * whole and holds up no other.
 */
export class Turns {
  readonly #roles = new Map<string, { limit: LimitFunction; failures: number }>();

  constructor(
    private readonly clock: Clock,
    private readonly closed: AbortSignal,
    /** A pod has been made, and more of its role wait their turn. */
    private readonly busy: () => void,
  ) {}

  /**
   * Calls `create` in the role's turn. It never rejects: a failure keeps the turn for a growing
   * wait.
   */
  take(name: string, create: () => Promise<unknown>): Promise<void> {
    const role = this.#roles.get(name) ?? { limit: pLimit(AT_ONCE), failures: 0 };
    this.#roles.set(name, role);
    return role.limit(async () => {
      try {
        await create();
        role.failures = 0;
        if (role.limit.pendingCount > 0) this.busy();
      } catch {
        await pause(this.clock, retryDelayMs(this.clock, ++role.failures), this.closed);
      }
    });
  }
}
