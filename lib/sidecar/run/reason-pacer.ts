// Paces the reports of why probes fail. Each report costs a commit, and a probe whose output has the
// time in it gives a new reason at every try. A change of readiness itself is never held back.
import type { Clock } from '../../base/clock.ts';
import type { EventOf, RmEvent } from '../../protocol/rm.ts';

/** Nearly every probe fails as its program starts, and one that passes within this costs nothing. */
const FIRST_PAUSE_MS = 1000;

/** A container's pause doubles with each reason that is passed on, up to this. */
const LONGEST_PAUSE_MS = 64_000;

/** A container that the functions take for unready, so that a report of it adds only a reason. */
interface Unready {
  pauseMs: number;
  /** The last reason that was passed on. */
  told?: string;
  /** The newest report, which waits for its turn. */
  held?: EventOf<'ready'>;
  /** Its turn is booked. */
  booked?: boolean;
}

/**
 * A filter on a driver's events, which holds back only new reasons for a probe that fails already.
 */
export class ReasonPacer {
  readonly #unready = new Map<string, Unready>();
  /** By time. Pauses end on their own multiples, so that many containers share one commit. */
  readonly #turns = new Map<number, { members: Unready[]; cancel(): void }>();
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly pass: (event: RmEvent) => void,
  ) {}

  report(event: RmEvent): void {
    if (event.type === 'allocated') this.#expect(event.container);
    if (event.type === 'completed') this.#forget(event.container);
    if (event.type === 'ready') {
      const { container, ready, reason } = event;
      const known = this.#unready.get(container);
      if (ready) this.#forget(container);
      else if (!known) this.#expect(container, reason);
      // It stops a timer that may be shorter than the pause.
      else if (event.unseen) [known.held, known.told] = [undefined, reason];
      else if (reason && !this.#closed) return this.#hold(known, event);
    }
    this.pass(event);
  }

  /** What is still held is dropped, as the next sidecar's driver reports each probe afresh. */
  close(): void {
    this.#closed = true;
    for (const { cancel } of this.#turns.values()) cancel();
    this.#turns.clear();
  }

  #expect(container: string, told?: string): void {
    if (this.#unready.has(container)) return;
    this.#unready.set(container, { pauseMs: FIRST_PAUSE_MS, told });
  }

  #forget(container: string): void {
    const known = this.#unready.get(container);
    if (known) known.held = undefined;
    this.#unready.delete(container);
  }

  #hold(unready: Unready, event: EventOf<'ready'>): void {
    unready.held = event;
    if (unready.booked) return;
    unready.booked = true;
    const [now, { pauseMs }] = [this.clock.now(), unready];
    const at = Math.ceil((now + FIRST_PAUSE_MS) / pauseMs) * pauseMs;
    let turn = this.#turns.get(at);
    if (!turn) {
      turn = { members: [], cancel: this.clock.after(at - now, () => this.#takeTurn(at)) };
      this.#turns.set(at, turn);
    }
    turn.members.push(unready);
  }

  #takeTurn(at: number): void {
    const { members = [] } = this.#turns.get(at) ?? {};
    this.#turns.delete(at);
    for (const unready of members) {
      const { held, told, pauseMs } = unready;
      [unready.held, unready.booked] = [undefined, false];
      if (!held || held.reason === told) continue;
      [unready.told, unready.pauseMs] = [held.reason, Math.min(2 * pauseMs, LONGEST_PAUSE_MS)];
      this.pass(held);
    }
  }
}
