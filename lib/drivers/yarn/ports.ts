// YARN knows nothing of ports, and peers must know them before any launch. So they are chosen here,
// at the grant, by knocking on the node. The wrapper checks again just before the program starts.
import { randomInt } from 'node:crypto';
import { connect } from 'node:net';
import type { Port } from '../../spec/spec.ts';
import { FIRST_PORT, PORT_COUNT } from '../port-range.ts';

/** A firewall may swallow the knock, so silence counts as free. */
const KNOCK_MS = 250;

/** How long a host is left alone after a stranger was found on a fixed port. */
const TAKEN_MS = 10_000;

/** More than this in a row means that something answers on every port. */
const MAX_KNOCKS = 20;

export const fixedPorts = (wanted: Port[]): number[] =>
  wanted.flatMap((port) => (typeof port === 'string' ? [] : port.port));

/** The ports of all our containers, by host. */
export class Ports {
  readonly #held = new Set<string>();
  readonly #takenUntil = new Map<string, number>();
  /** One for all hosts, so that two NMs on one machine do not get the same port. */
  #next = randomInt(PORT_COUNT);

  hold(host: string, ports: number[]): void {
    for (const port of ports) this.#held.add(`${host} ${port}`);
  }

  free(host: string, ports: number[]): void {
    for (const port of ports) this.#held.delete(`${host} ${port}`);
  }

  /** Whether one of these is known to be in use there. */
  clash(host: string, ports: number[]): boolean {
    return ports.some((port) => {
      const key = `${host} ${port}`;
      if ((this.#takenUntil.get(key) ?? Infinity) <= Date.now()) this.#takenUntil.delete(key);
      return this.#held.has(key) || this.#takenUntil.has(key);
    });
  }

  markTaken(host: string, ports: number[]): void {
    for (const port of ports) this.#takenUntil.set(`${host} ${port}`, Date.now() + TAKEN_MS);
  }

  /** Holds a number for each port, or nothing if a fixed one is in use. */
  async claim(host: string, wanted: Port[]): Promise<Record<string, number> | undefined> {
    const fixed = fixedPorts(wanted);
    if (this.clash(host, fixed)) return undefined;
    this.hold(host, fixed);
    const answers = await Promise.all(fixed.map((port) => isListening(host, port)));
    const taken = fixed.filter((_, i) => answers[i]);
    if (taken.length > 0) {
      this.free(host, fixed);
      this.markTaken(host, taken);
      return undefined;
    }
    const numbered = wanted.map(async (port) =>
      typeof port === 'string' ? [port, await this.#find(host)] : [port.name, port.port],
    );
    return Object.fromEntries(await Promise.all(numbered));
  }

  async #find(host: string): Promise<number> {
    for (let step = 0, knocks = 0; ; step++) {
      const port = FIRST_PORT + (this.#next++ % PORT_COUNT);
      if (step < PORT_COUNT && this.clash(host, [port])) continue;
      this.hold(host, [port]);
      if (++knocks > MAX_KNOCKS || !(await isListening(host, port))) return port;
      this.free(host, [port]);
    }
  }
}

function isListening(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const answer = (listening: boolean): void => {
      socket.destroy();
      resolve(listening);
    };
    const socket = connect({ host, port, timeout: KNOCK_MS }, () => answer(true));
    socket.on('error', () => answer(false)).on('timeout', () => answer(false));
  });
}
