// Keeps an instance from running twice when the store knows less than the RM does.
import type { CommandOf, EventOf, RmEvent } from '../../protocol/rm.ts';

/** Why a run may not launch yet. It has a reason once there is more to say than "in a moment". */
export interface Obstacle {
  reason?: string;
}

/** What the gate needs of its run. */
export interface LaunchGateDeps {
  /** What stands in the way that is not the run's own: the containers of another run of its app. */
  obstacle(): Obstacle | undefined;
  launch(command: CommandOf<'launch'>): void;
  report(event: EventOf<'waiting'>): void;
}

/** Holds a run's launches back while one of them could double a container that the store has lost. */
export class LaunchGate {
  /** By container. */
  readonly #held = new Map<string, CommandOf<'launch'>>();
  #granted = false;
  #inventoried = false;
  /** The driver's own account of what it waits for. */
  #waiting: EventOf<'waiting'> = { type: 'waiting' };
  #reason?: string;

  constructor(private readonly deps: LaunchGateDeps) {}

  /** Notes one of the driver's events, and returns the event to report in its place. */
  heard(event: RmEvent): RmEvent {
    if (event.type === 'allocated') this.#granted = true;
    if (event.type === 'completed') this.drop(event.container);
    if (event.type !== 'waiting') return event;
    this.#waiting = event;
    return this.#account();
  }

  stored(events: readonly RmEvent[]): void {
    this.#inventoried ||= events.some(({ type }) => type === 'inventory');
  }

  /** Launches at once, or holds the launch. It never lets one overtake those that are held. */
  offer(command: CommandOf<'launch'>): void {
    if (this.#held.size === 0 && !this.#obstacle()) this.deps.launch(command);
    else this.#held.set(command.container, command);
  }

  drop(container: string): void {
    this.#held.delete(container);
  }

  /** Forgets the held launches, which came from a state that is lost, and says again what waits. */
  restart(): void {
    this.#held.clear();
    this.deps.report(this.#account());
  }

  /** Launches what may be launched now, and keeps the run's status true. */
  review(): void {
    const obstacle = this.#obstacle();
    if (obstacle?.reason !== this.#reason) {
      this.#reason = obstacle?.reason;
      this.deps.report(this.#account());
    }
    for (const [container, command] of obstacle ? [] : this.#held) {
      this.#held.delete(container);
      this.deps.launch(command);
    }
  }

  /**
   * Returns what stands in the way. Until the functions have an inventory, a new grant may be for
   * an instance that runs already.
   */
  #obstacle(): Obstacle | undefined {
    return this.deps.obstacle() ?? (this.#granted && !this.#inventoried ? {} : undefined);
  }

  #account(): EventOf<'waiting'> {
    return this.#reason ? { ...this.#waiting, reason: this.#reason } : this.#waiting;
  }
}
