// While many pods are being made, their news comes a pod at a time. Each call to the functions costs
// a commit, however little it carries, so that news is passed on in batches.
import type { Clock } from '../../base/clock.ts';
import type { RmEvent } from '../../protocol/rm.ts';

/** Small beside the second or more that a kubelet takes to set a pod up. */
const GATHER_MS = 250;
/** A pod with no address cannot be launched, so its grant is held for up to this many waits. */
const IDLE_WAITS = 6;

/**
 * Whether an event may be held back. Any other, such as an ending, goes at once and takes the held ones
 * along. A probe's failure may wait, as nearly every pod has one when it starts.
 */
function canWait(event: RmEvent): boolean {
  if (event.type === 'ready') return event.ready || event.reason !== undefined;
  return ['allocated', 'started', 'hosts'].includes(event.type);
}

const leadsToNothing = (event: RmEvent): boolean =>
  event.type === 'allocated' && event.addressPending === true;

/**
 * Passes a run's events on, in order, and holds back those that can wait while pods are being made.
 */
export class Gathering {
  readonly #held: RmEvent[] = [];
  #cancel?: () => void;
  /** More was expected again during the present wait. */
  #stillBusy = false;

  constructor(
    private readonly clock: Clock,
    private readonly pass: (event: RmEvent) => void,
  ) {}

  /**
   * Begins a wait, as more pods are coming. One that has begun is prolonged only for grants that
   * have no address yet.
   */
  expectMore(): void {
    if (this.#cancel) this.#stillBusy = true;
    else this.#wait(1);
  }

  report(event: RmEvent): void {
    this.#held.push(event);
    if (!this.#cancel || !canWait(event)) this.flush();
  }

  flush(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    for (const event of this.#held.splice(0)) this.pass(event);
  }

  #wait(nth: number): void {
    this.#stillBusy = false;
    this.#cancel = this.clock.after(GATHER_MS, () => {
      const again = this.#stillBusy && nth < IDLE_WAITS && this.#held.every(leadsToNothing);
      if (again) this.#wait(nth + 1);
      else this.flush();
    });
  }
}
