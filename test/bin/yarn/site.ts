// `serve` and a YARN sidecar as separate programs, on a shared cluster, for one test.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import type { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { BIN } from '../../support/bin.ts';
import { box, launches, living, livingNames, SLEEPER } from '../workers.ts';

const TRIPWIRE = pathToFileURL(join(import.meta.dirname, '../tripwire.js'));

/** A container starts in a folder of YARN's choosing. */
export const inBox = (command: string): string => `cd '${box.dir}'; ${command}`;

export const sleepers = (instances: number, role = {}) => ({
  name: 'app',
  roles: { web: { command: inBox(SLEEPER), instances, resources: { memory: '128Mi' }, ...role } },
});

export class Site {
  server;
  sidecar;
  #sidecars = 0;
  #earlierApps = 0;

  private constructor(private readonly shared: SharedYarn) {}

  static async open(shared: SharedYarn, { sidecar = true } = {}): Promise<Site> {
    const site = new Site(shared);
    onTestFinished(() => shared.clear());
    Object.assign(box.env, shared.yarn.env);
    site.#earlierApps = (await shared.apps()).length;
    await site.startServer();
    if (sidecar) site.startSidecar();
    return site;
  }

  get client() {
    return this.server.client;
  }

  /** On the same port and data as before. */
  async startServer(): Promise<void> {
    const port = this.server ? ['--port', new URL(this.server.url).port] : [];
    this.server = await box.serve(['--driver', 'none', ...port]);
  }

  /** Each has an empty data folder. */
  startSidecar(tripwire?: object, holder = this.shared.holder) {
    const args = ['sidecar', '--driver', 'yarn', '--data', `sidecar-${++this.#sidecars}`];
    if (holder) args.push('--yarn-holder');
    // The release has no such flag, and gives no holder unless it is asked.
    else if (box.bin === BIN) args.push('--no-yarn-holder');
    const env = { NODE_OPTIONS: `--import=${TRIPWIRE}`, TRIPWIRE: JSON.stringify(tripwire) };
    return (this.sidecar = box.start(args, tripwire && env));
  }

  async kill(program: 'server' | 'sidecar'): Promise<void> {
    this[program].child.kill('SIGKILL');
    await this[program].ended;
  }

  status(app = 'app') {
    return this.client.status(app);
  }

  /** Those that this test has caused. */
  async yarnApps() {
    return (await this.shared.apps()).slice(this.#earlierApps);
  }

  /** The processes, Herdwick and the RM all agree on the size, after just so many launches. */
  async settles(size: number, launched = size): Promise<void> {
    const names = Array.from({ length: size }, (_, index) => `web-${index}`).sort();
    const view = async () => {
      const [{ settled, roles }, rm] = [await this.status(), await this.shared.metrics()];
      const atRm = [rm.containersAllocated, rm.containersPending, rm.containersReserved];
      return { settled, why: roles.web.why, living: livingNames(), atRm };
    };
    const atRm = [size + Number(this.shared.holder), 0, 0];
    const expected = { settled: true, why: null, living: names, atRm };
    await expect.poll(view, { interval: 100, timeout: 90_000 }).toEqual(expected);
    expect(launches()).toHaveLength(launched);
  }

  /** The run ends, as one YARN application that holds nothing. */
  async ends(state: string, finalStatus: string): Promise<void> {
    await expect.poll(async () => (await this.status()).state).toBe(state);
    await expect.poll(() => this.yarnApps(), { interval: 100 }).toMatchObject([{ finalStatus }]);
    await expect.poll(async () => (await this.shared.metrics()).containersAllocated).toBe(0);
    await expect.poll(living).toEqual([]);
  }
}

export function killWorker(name: string): void {
  process.kill(living().find(({ instance }) => instance === name).pid, 'SIGKILL');
}
