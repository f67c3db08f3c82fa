// Chooses among the hosts that the local driver plays.
import type { CommandOf, EventOf } from '../../protocol/rm.ts';
import { LOOPBACK } from './ports.ts';
import type { ContainerRecord } from './record.ts';

/** Vcores are not counted, but a request above the reported limit would never be sent. */
const MAX_VCORES = 1024;

interface Host {
  name: string;
  usedMb: number;
  /** Live containers by `app/role`. */
  roles: Map<string, number>;
}

/** The pretend hosts, and what is in use on each. */
export class Hosts {
  readonly #hosts = new Map<string, Host>();

  constructor(
    count: number,
    private readonly memoryMb: number,
  ) {
    for (let number = 1; number <= count; number++) {
      const name = count === 1 ? LOOPBACK : `host-${number}`;
      this.#hosts.set(name, { name, usedMb: 0, roles: new Map() });
    }
  }

  report(): EventOf<'hosts'> {
    return {
      type: 'hosts',
      hosts: [...this.#hosts.keys()].map((host) => ({ host, usable: true })),
      max: { memoryMb: this.memoryMb, vcores: MAX_VCORES },
    };
  }

  /**
   * Adds a container to its host's use, or takes it off. One on a host that is no longer played
   * counts nowhere.
   */
  count({ app, role, grant }: ContainerRecord, change: 1 | -1): void {
    const host = this.#hosts.get(grant.host);
    if (!host) return;
    host.usedMb += change * grant.memoryMb;
    const key = `${app}/${role}`;
    const count = (host.roles.get(key) ?? 0) + change;
    if (count > 0) host.roles.set(key, count);
    else host.roles.delete(key);
  }

  /**
   * Returns the host with room that has the fewest of the role's containers, if any may take the
   * request.
   */
  choose(
    app: string,
    request: CommandOf<'request'>,
    blacklist: ReadonlySet<string>,
  ): string | undefined {
    if (request.label || request.gpus) return undefined;
    const key = `${app}/${request.role}`;
    const emptier = (a: Host, b: Host): boolean =>
      ((a.roles.get(key) ?? 0) - (b.roles.get(key) ?? 0) || a.usedMb - b.usedMb) < 0;
    const strict = !request.relax && request.hosts.length > 0;
    const best = (names: Iterable<string>, barred = blacklist): string | undefined => {
      let found: Host | undefined;
      for (const name of names) {
        const host = this.#hosts.get(name);
        if (!host || host.usedMb + request.memoryMb > this.memoryMb) continue;
        if (!barred.has(name) && (!found || emptier(host, found))) found = host;
      }
      return found?.name;
    };
    // A request that insists on its hosts gets a blacklisted one only if no other of them will do.
    return (
      best(request.hosts) ?? (strict ? best(request.hosts, new Set()) : best(this.#hosts.keys()))
    );
  }
}
