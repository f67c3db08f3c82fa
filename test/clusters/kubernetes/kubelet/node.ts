// The real kubelet, with containerd and runc, in namespaces that end with it.
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Daemon } from '../../daemon.ts';
import { postSweeper } from '../../sweeper.ts';
import { run } from '../../tether.ts';
import { waitFor } from '../../wait.ts';
import { hasStatus } from '../api.ts';
import type { ControlPlane } from '../control-plane.ts';
import { untaint } from '../stand-in/registration.ts';
import { cgroupsNamed, createCgroup, removeCgroup } from './cgroups.ts';
import { Bridge } from './private-network.ts';
import { writeSettings } from './settings.ts';

/** The user's variables could name a proxy, or another containerd. */
const ENV = { PATH: '/usr/sbin:/usr/bin:/sbin:/bin' };
/** A cgroup namespace has its root where its maker was, so the move comes first. */
const JOIN_CGROUPS = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done
shift; exec "$@"`;
const UNSHARE = [
  ...['unshare', '--pid', '--fork', '--kill-child', '--mount-proc', '--propagation=private'],
  ...['--uts', '--ipc', '--cgroup'],
];

interface NodeObject {
  status: { conditions?: { type: string; status: string }[] };
}

export class Kubelet {
  readonly name = 'kubelet';
  readonly address: string;
  readonly dir: string;
  readonly #bridge: Bridge;
  readonly #daemon: Daemon;
  readonly #cgroups = cgroupsNamed(`herdwick-${randomUUID()}`);
  readonly #callOffSweeper = postSweeper(join(import.meta.dirname, 'sweep.ts'), this.#cgroups);

  constructor(
    clusterDir: string,
    private readonly plane: ControlPlane,
  ) {
    this.#bridge = new Bridge(plane.address);
    this.address = this.#bridge.address;
    this.dir = join(clusterDir, this.name);
    this.#daemon = new Daemon(this.name, this.dir);
  }

  /** Resolves once pods can be placed on it. */
  async start(bin: string, signal?: AbortSignal): Promise<void> {
    this.#bridge.create();
    this.#cgroups.forEach(createCgroup);
    writeSettings(this.dir, this.#bridge, this.plane);
    await this.#makeImages(signal);
    const boot = [script('boot.sh'), join(bin, 'kubelet'), this.name, this.address];
    const argv = ['sh', '-c', JOIN_CGROUPS, 'sh', ...this.#cgroups, '--', ...UNSHARE, 'bash'];
    this.#daemon.start({ argv: [...argv, ...boot], env: ENV });
    await waitFor(`the kubelet (logs are under ${this.dir})`, () => this.#isReady(), { signal });
    await untaint(this.plane.admin, this.name);
  }

  /** The kernel ends every container with process 1, and drops the mounts after that. */
  async close(): Promise<void> {
    await this.#daemon.end();
    await Promise.all(this.#cgroups.map(removeCgroup));
    await this.#callOffSweeper();
    this.#bridge.remove();
  }

  async #makeImages(signal?: AbortSignal): Promise<void> {
    const cwd = join(this.dir, 'images');
    mkdirSync(cwd);
    const { ok, output } = await run(
      { argv: ['bash', script('images.sh')], cwd, env: ENV },
      signal,
    );
    if (!ok) throw new Error(`The images could not be made: ${output}`);
  }

  async #isReady(): Promise<boolean> {
    this.#daemon.assertRunning();
    try {
      const node = await this.plane.admin.call<NodeObject>('GET', `/api/v1/nodes/${this.name}`);
      return node.status.conditions?.find(({ type }) => type === 'Ready')?.status === 'True';
    } catch (error) {
      if (hasStatus(error, 404)) return false;
      throw error;
    }
  }
}

const script = (name: string): string => join(import.meta.dirname, name);
