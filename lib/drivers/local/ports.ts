import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import type { Port } from '../../spec/spec.ts';
import { FIRST_PORT, PORT_COUNT } from '../port-range.ts';

export const LOOPBACK = '127.0.0.1';

/** The ports of all our containers. The pretend hosts are one machine, so they share them. */
export class Ports {
  readonly #held = new Set<number>();

  hold(ports: Record<string, number> = {}): void {
    for (const port of Object.values(ports)) this.#held.add(port);
  }

  free(ports: Record<string, number> = {}): void {
    for (const port of Object.values(ports)) this.#held.delete(port);
  }

  clashes(wanted: Port[]): boolean {
    return wanted.some((port) => typeof port !== 'string' && this.#held.has(port.port));
  }

  /** Holds nothing, so the caller must `hold` the result before it picks again. */
  async pick(wanted: Port[]): Promise<Record<string, number>> {
    const picked = new Map(
      wanted.flatMap((port) => (typeof port === 'string' ? [] : [[port.name, port.port]])),
    );
    for (const name of wanted) {
      if (typeof name === 'string') picked.set(name, await this.#find([...picked.values()]));
    }
    return Object.fromEntries(picked);
  }

  async #find(taken: number[]): Promise<number> {
    // A random start keeps two servers on one machine out of each other's way.
    const start = randomInt(PORT_COUNT);
    for (let step = 0; step < PORT_COUNT; step++) {
      const port = FIRST_PORT + ((start + step) % PORT_COUNT);
      if (!this.#held.has(port) && !taken.includes(port) && (await isFree(port))) return port;
    }
    throw new Error(`no port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1} is free`);
  }
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.on('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
