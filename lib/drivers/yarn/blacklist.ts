// Keeps the RM's copy of a run's blacklist in line. The RM takes only changes, and cannot list it.
import type { Checkpoint } from './checkpoint.ts';

/** The changes for one allocate. `accepted` is called once the RM has them. */
export interface BlacklistBatch {
  add: string[];
  remove: string[];
  accepted(): void;
}

/** The run's blacklist, and the changes that bring the RM's copy in line with it. */
export class Blacklist {
  /** The hosts that the functions have named, and those whose NM the sidecar cannot reach. */
  hosts: ReadonlySet<string> = new Set();
  #named: string[] = [];
  #silent: string[] = [];
  /** The nodes that the RM may have on its list, and whether it certainly does. */
  readonly #atRm = new Map<string, boolean>();
  #barred = new Set<string>();

  constructor(
    private readonly checkpoint: Checkpoint,
    private readonly namesOn: (host: string) => string[],
  ) {
    for (const [host] of checkpoint.all('barred')) this.#atRm.set(host, false);
  }

  /** Sets the hosts that the functions have named. Returns whether `hosts` changed. */
  replace(hosts: string[]): boolean {
    this.#named = hosts;
    return this.#join();
  }

  /** Sets the hosts that are out of reach. Returns whether `hosts` changed. */
  shun(hosts: string[]): boolean {
    if (hosts.length + this.#silent.length === 0) return false;
    this.#silent = hosts;
    return this.#join();
  }

  #join(): boolean {
    const [before, hosts] = [this.hosts, [...this.#named, ...this.#silent]];
    this.hosts = new Set(hosts);
    return before.size !== this.hosts.size || hosts.some((host) => !before.has(host));
  }

  /**
   * Works out the RM's list, and puts it in the checkpoint. YARN's blacklist overrides a strict
   * ask, so hosts that requests insist on are left off. Returns whether any were.
   */
  plan(insisted: Iterable<string>): boolean {
    const hosts = new Set(this.hosts);
    if (hosts.size > 0) for (const host of insisted) hosts.delete(host);
    this.#barred = new Set([...hosts].flatMap(this.namesOn));
    for (const host of this.#barred) {
      if (!this.#atRm.has(host)) this.#atRm.set(host, false);
      this.checkpoint.put('barred', host, true);
    }
    return hosts.size < this.hosts.size;
  }

  batch(): BlacklistBatch {
    const add = [...this.#barred].filter((host) => !this.#atRm.get(host));
    const remove = [...this.#atRm.keys()].filter((host) => !this.#barred.has(host));
    const accepted = (): void => {
      for (const host of add) this.#atRm.set(host, true);
      for (const host of remove) {
        this.#atRm.delete(host);
        this.checkpoint.delete('barred', host);
      }
    };
    return { add, remove, accepted };
  }

  /** Has the whole list sent again, as the RM may have restarted and forgotten it. */
  restart(): void {
    for (const host of this.#atRm.keys()) this.#atRm.set(host, false);
  }
}
