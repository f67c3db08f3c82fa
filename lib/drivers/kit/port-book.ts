// Which ports containers hold on each host, and which are kept for instances that are down.
// Peers go on calling an address after its container has ended, so the number should go back to the
// same instance, and to nobody else for as long as possible.
import { randomInt } from 'node:crypto';
import { runKey } from '../../protocol/driver.ts';
import type { CommandOf, EventOf, RunRef } from '../../protocol/rm.ts';
import type { Port } from '../../spec/spec.ts';
import { FIRST_PORT, PORT_COUNT } from './port-range.ts';

/** Beyond this many, twice the instances of the largest app, the oldest reservation is forgotten. */
export const MAX_RESERVATIONS = 100_000;

/** How runtimes report a failed bind. */
const IN_USE = /EADDRINUSE|address (already )?in use/i;

/** A shell reports a death by a signal as this plus the signal's number. */
const SIGNALLED = 128;

/** The instance that a reservation is for. With no `instance`, any of the app's may claim it. */
export interface Tenant extends RunRef {
  instance?: string;
}

/** The parts of an ending that may show that a port could not be bound. */
type EndingClues = Pick<EventOf<'completed'>, 'cause' | 'exitCode' | 'message'>;

interface Reservation {
  run: string;
  /** It is left out for ports that could not be bound, which the run then keeps from everyone. */
  tenant?: Tenant;
  host: string;
  ports: number[];
}

/** One driver's ports. It only keeps count: the driver checks whether a stranger listens on one. */
export class PortBook {
  readonly #held = new Set<string>();
  /** By host and then by port, oldest first. */
  readonly #reserved = new Map<string, Map<number, Reservation>>();
  /** Each instance's reservation, oldest first. */
  readonly #reservations = new Map<string, Reservation>();
  readonly #liveRuns = new Set<string>();
  /**
   * A random start keeps two servers on one machine out of each other's way. All hosts share the
   * counter, as several may be one machine.
   */
  #next = randomInt(PORT_COUNT);

  runBegan(run: RunRef): void {
    this.#liveRuns.add(runKey(run));
  }

  /** The run's reservations no longer bind, but their numbers are still handed out last. */
  runEnded(run: RunRef): void {
    this.#liveRuns.delete(runKey(run));
  }

  hold(host: string, ports: number[]): void {
    for (const port of ports) this.#held.add(`${host} ${port}`);
  }

  free(host: string, ports: number[]): void {
    for (const port of ports) this.#held.delete(`${host} ${port}`);
  }

  isHeld(host: string, port: number): boolean {
    return this.#held.has(`${host} ${port}`);
  }

  /**
   * Keeps an ended container's ports for its instance, in place of any earlier ones, and returns
   * those kept. A port that it could not bind is not among them, or it would fail on that for ever.
   */
  keep(tenant: Tenant, host: string, all: number[], ending: EndingClues = {}): number[] {
    const run = runKey(tenant);
    const ports = all.filter(isInRange);
    const unbound = unboundOf(all, ending).filter(isInRange);
    const kept = ports.filter((port) => !unbound.includes(port));
    const place = `${host} ${ports.join()}`;
    this.#reserve(`${tenant.app}/${tenant.instance ?? place}`, { run, tenant, host, ports: kept });
    this.#reserve(place, { run, host, ports: unbound });
    return kept;
  }

  /** The request's last ports that it may have again on this host, if no stranger uses them. */
  returnable(run: RunRef, request: CommandOf<'request'>, host: string): Map<string, number> {
    const { ports, instance, lastPorts = {} } = request;
    const used = new Set(fixedPorts(ports));
    const found = new Map<string, number>();
    for (const [name, port] of Object.entries(lastPorts)) {
      if (!ports.includes(name) || !isInRange(port) || used.has(port)) continue;
      if (this.isHeld(host, port) || this.#isKeptFrom({ ...run, instance }, host, port)) continue;
      used.add(port);
      found.set(name, port);
    }
    return found;
  }

  /**
   * The ports that no container holds, best first: those kept for nobody, then those of runs that
   * have ended, and only then those of live runs. Reservations are given up oldest first.
   */
  *candidates(host: string): Generator<number> {
    const reserved = this.#reserved.get(host) ?? new Map<number, Reservation>();
    const start = this.#next;
    for (let step = 0; step < PORT_COUNT && reserved.size < PORT_COUNT; step++) {
      const port = FIRST_PORT + ((start + step) % PORT_COUNT);
      if (reserved.has(port) || this.isHeld(host, port)) continue;
      this.#next = start + step + 1;
      yield port;
    }
    for (const live of [false, true]) {
      for (const [port, { run }] of reserved) {
        if (this.#liveRuns.has(run) === live && !this.isHeld(host, port)) yield port;
      }
    }
  }

  #isKeptFrom({ app, instance }: Tenant, host: string, port: number): boolean {
    const reservation = this.#reserved.get(host)?.get(port);
    if (!reservation || !this.#liveRuns.has(reservation.run)) return false;
    const { tenant } = reservation;
    return tenant?.app !== app || (tenant.instance ?? instance) !== instance;
  }

  #reserve(key: string, reservation: Reservation): void {
    const { host, ports } = reservation;
    if (ports.length === 0) return;
    this.#forget(key);
    const reserved = this.#reserved.get(host) ?? new Map<number, Reservation>();
    for (const port of ports) {
      // A map keeps a key's old place unless it is deleted first.
      reserved.delete(port);
      reserved.set(port, reservation);
    }
    this.#reserved.set(host, reserved);
    this.#reservations.set(key, reservation);
    if (this.#reservations.size <= MAX_RESERVATIONS) return;
    const [oldest = key] = this.#reservations.keys();
    this.#forget(oldest);
  }

  #forget(key: string): void {
    const reservation = this.#reservations.get(key);
    if (!reservation) return;
    this.#reservations.delete(key);
    const reserved = this.#reserved.get(reservation.host);
    for (const port of reservation.ports) {
      if (reserved?.get(port) === reservation) reserved.delete(port);
    }
    if (reserved?.size === 0) this.#reserved.delete(reservation.host);
  }
}

/** Returns the numbers of the ports that the spec fixes. The driver chooses the others. */
export function fixedPorts(wanted: Port[]): number[] {
  return wanted.flatMap((port) => (typeof port === 'string' ? [] : port.port));
}

/** A number outside the range was once a fixed port, and is not ours to hand out. */
function isInRange(port: number): boolean {
  return port >= FIRST_PORT && port < FIRST_PORT + PORT_COUNT;
}

/**
 * The ports that an ending says were in use: those that it names, or else all. A driver cannot see
 * every obstacle, such as the TIME_WAIT that stops a program which does not set SO_REUSEADDR.
 */
function unboundOf(ports: number[], { cause, exitCode, message = '' }: EndingClues): number[] {
  const gaveUp = exitCode && (exitCode < SIGNALLED || exitCode === 255) && IN_USE.test(message);
  if (cause !== 'port-taken' && !gaveUp) return [];
  const numbers = new Set(message.match(/\b\d+\b/g)?.map(Number));
  const named = ports.filter((port) => numbers.has(port));
  return named.length > 0 ? named : ports;
}
