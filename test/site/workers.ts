// Watches the process tables of the nodes, and journals each program's start and end.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { ifVisible, liveProcesses, signalProcess } from '../../lib/drivers/local/processes.ts';
import type { Journal, Worker } from './journal.ts';
import { networkOf } from './network.ts';
import type { Site } from './site.ts';

const PROGRAMS = ['etcd', 'worker.sh'];

/** Empty for a process that has ended. */
function environmentOf(pid: number): Record<string, string> {
  const variables = ifVisible(() => readFileSync(`/proc/${pid}/environ`, 'utf8')) ?? '';
  return Object.fromEntries(variables.split('\0').map((each) => each.split('=')));
}

export class Workers {
  readonly #living = new Map<string, Worker>();
  #givenUp: string[] = [];

  constructor(
    private readonly site: Site,
    private readonly journal: Journal,
  ) {}

  get living(): Worker[] {
    return [...this.#living.values()];
  }

  /** Endings go first, so two processes overlap in the journal only if one look saw both. */
  look(): void {
    const programs = liveProcesses().filter(({ name }) => PROGRAMS.includes(name));
    this.#lookAtNodes();
    // A shell's child has the shell's name until it runs its own program.
    const found = programs.filter(({ parent }) => !programs.some(({ pid }) => pid === parent));
    const byId = new Map(found.map((each) => [`${each.pid}@${each.start}`, each]));
    for (const [id, worker] of this.#living) {
      if (byId.has(id)) continue;
      this.#living.delete(id);
      this.journal.add({ type: 'ended', ...worker });
    }
    for (const [id, each] of byId) {
      const worker = this.#living.has(id) ? undefined : this.#describe(each);
      if (!worker) continue;
      this.#living.set(id, worker);
      this.journal.add({ type: 'started', ...worker });
    }
  }

  /** Kills the role's oldest process, if it has any just now. */
  kill(role: string): void {
    this.look();
    const worker = this.living.find((each) => each.role === role);
    if (!worker) return;
    this.journal.add({ type: 'killed', ...worker });
    signalProcess(worker.pid, 'SIGKILL');
  }

  /** Calls the sidecar as each worker would: from its host, with the address and token it was given. */
  async callSidecar(): Promise<void> {
    for (const { pid, host } of this.living) {
      const { HERDWICK_SIDECAR: url, HERDWICK_WORKER_TOKEN: token } = environmentOf(pid);
      const curl = ['curl', '-fsS', '-m', '30', '--oauth2-bearer', token, `${url}/v1/messages`];
      const [program, ...args] = this.site.network.hosts.get(host).command(curl);
      await promisify(execFile)(program, args);
    }
  }

  /** It follows the scan, so that a node's loss is known before anything that came of it. */
  #lookAtNodes(): void {
    const [before, now] = [this.#givenUp, this.site.nodesGivenUp()];
    for (const host of now)
      if (!before.includes(host)) this.journal.add({ type: 'given-up', host });
    for (const host of before)
      if (!now.includes(host)) this.journal.add({ type: 'returned', host });
    this.#givenUp = now;
  }

  /** Nothing for a process that has ended meanwhile. */
  #describe({ pid, start }): Worker | undefined {
    const env = environmentOf(pid);
    const network = networkOf(pid);
    const host = [...this.site.network.hosts.values()].find((each) => each.network === network);
    if (!host || !env.HERDWICK_INSTANCE) return undefined;
    const { HERDWICK_APP: app, HERDWICK_ROLE: role, HERDWICK_INSTANCE: instance } = env;
    const generation = Number(env.HERDWICK_GENERATION) || undefined;
    return { app, role, instance, generation, host: host.name, pid, start };
  }
}
