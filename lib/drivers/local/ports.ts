// Chooses ports for containers, by trying to listen on them.
import { createServer } from 'node:net';
import type { CommandOf, RunRef } from '../../protocol/rm.ts';
import type { Port } from '../../spec/spec.ts';
import { fixedPorts, PortBook } from '../kit/port-book.ts';
import { FIRST_PORT, PORT_COUNT } from '../kit/port-range.ts';
import type { ContainerRecord } from './record.ts';

/** The address of every container. */
export const LOOPBACK = '127.0.0.1';

/** The ports of all our containers. The pretend hosts are one machine, so they share them. */
export class Ports {
  readonly book = new PortBook();

  hold({ grant }: ContainerRecord): void {
    this.book.hold(LOOPBACK, Object.values(grant.ports ?? {}));
  }

  free({ grant }: ContainerRecord): void {
    this.book.free(LOOPBACK, Object.values(grant.ports ?? {}));
  }

  /** Keeps an ended container's ports for its instance. */
  keep({ app, run, instance, grant, ending }: ContainerRecord): void {
    this.book.keep({ app, run, instance }, LOOPBACK, Object.values(grant.ports ?? {}), ending);
  }

  clashes(wanted: Port[]): boolean {
    return fixedPorts(wanted).some((port) => this.book.isHeld(LOOPBACK, port));
  }

  /**
   * Returns a number for each port. It holds none, so the caller must `hold` them before it picks
   * again.
   */
  async pick(run: RunRef, request: CommandOf<'request'>): Promise<Record<string, number>> {
    const last = this.book.returnable(run, request, LOOPBACK);
    const picked = new Map(
      request.ports.flatMap((port) => (typeof port === 'string' ? [] : [[port.name, port.port]])),
    );
    // The order of the names is kept, as a probe that names no port uses the first.
    for (const name of request.ports) {
      if (typeof name !== 'string') continue;
      const port = last.get(name);
      const back = port !== undefined && (await isFree(port));
      picked.set(name, back ? port : await this.#find([...picked.values(), ...last.values()]));
    }
    return Object.fromEntries(picked);
  }

  async #find(taken: number[]): Promise<number> {
    for (const port of this.book.candidates(LOOPBACK)) {
      if (!taken.includes(port) && (await isFree(port))) return port;
    }
    throw new Error(`no port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1} is free`);
  }
}

/** Node binds with SO_REUSEADDR, so TIME_WAIT counts only if the last program there did not set it. */
function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.on('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
