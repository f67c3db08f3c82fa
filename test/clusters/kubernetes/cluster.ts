// A real control plane on loopback, its nodes, and the faults that tests need.
import { join } from 'node:path';
import type { KeyPair } from '../authority.ts';
import type { Cluster } from '../foreground.ts';
import type { Progress } from '../maven.ts';
import { postSweeper } from '../sweeper.ts';
import { Addresses } from './addresses.ts';
import { ControlPlane, type ControlPlaneOptions } from './control-plane.ts';
import { Kubelet } from './kubelet/node.ts';
import { assertPrivateNetwork } from './kubelet/private-network.ts';
import { installKubernetes } from './programs.ts';
import { APPS_NAMESPACE, createSidecarAccount } from './sidecar-account.ts';
import { Dns } from './stand-in/dns.ts';
import { type NodeOptions, StandIn } from './stand-in/node.ts';

/** Those of a node are the defaults for every stand-in. */
export interface KubernetesOptions
  extends ControlPlaneOptions, Pick<NodeOptions, 'inert' | 'fixedGrace'> {
  /** How many stand-ins: 3, or none beside a real kubelet. */
  nodes?: number;
  /** Adds a node with the real kubelet. This process must be in a private network. */
  kubelet?: boolean;
}

export class KubernetesCluster implements Cluster {
  readonly url: string;
  readonly caFile: string;
  readonly clientCa: KeyPair;
  readonly kubeconfig: string;
  readonly nodes: StandIn[] = [];
  readonly kubelet?: Kubelet;
  /** Pods can reach a server that listens here. */
  readonly nodeAddress: string;
  sidecarToken = '';
  sidecarKubeconfig = '';
  readonly #callOffSweeper: () => Promise<void>;
  #closed?: Promise<void>;

  /** Resolves once pods can be placed on every node. `dir` must be empty. */
  static async start(
    dir: string,
    options: KubernetesOptions = {},
    progress: Progress = {},
  ): Promise<KubernetesCluster> {
    const { signal } = progress;
    if (options.kubelet) assertPrivateNetwork();
    const bin = await installKubernetes(progress);
    const addresses = new Addresses();
    const plane = new ControlPlane(bin, dir, await addresses.take(), options, signal);
    const dns = new Dns(plane.admin, bin, dir);
    const cluster = new KubernetesCluster(dir, plane, addresses, dns, options);
    try {
      await plane.start();
      cluster.sidecarToken = await createSidecarAccount(plane.admin, signal);
      cluster.sidecarKubeconfig = plane.writeKubeconfig(
        'sidecar',
        cluster.sidecarToken,
        APPS_NAMESPACE,
      );
      await cluster.kubelet?.start(bin, signal);
      const { nodes = options.kubelet ? 0 : 3 } = options;
      for (let n = 1; n <= nodes; n++) await cluster.addNode(`node-${n}`);
      return cluster;
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  private constructor(
    readonly dir: string,
    private readonly plane: ControlPlane,
    private readonly addresses: Addresses,
    private readonly dns: Dns,
    private readonly options: KubernetesOptions,
  ) {
    this.url = plane.admin.url;
    this.clientCa = plane.authority.root;
    this.caFile = this.clientCa.certFile;
    this.kubeconfig = plane.kubeconfig;
    if (options.kubelet) this.kubelet = new Kubelet(dir, plane);
    this.nodeAddress = this.kubelet?.address ?? plane.address;
    const sweep = join(import.meta.dirname, 'stand-in/sweep.ts');
    this.#callOffSweeper = postSweeper(sweep, [join(dir, 'nodes')]);
  }

  get env(): Record<string, string> {
    return { KUBECONFIG: this.kubeconfig, SIDECAR_KUBECONFIG: this.sidecarKubeconfig };
  }

  /** As admin. A refusal is thrown, with its `status`. PATCH is a merge patch. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- tests read any kind of object
  api<T = any>(method: string, path: string, body?: unknown): Promise<T> {
    return this.plane.admin.call(method, path, body);
  }

  /** A certificate that logs in as that user. */
  issueClientCertificate(user: string, groups: string[] = []): KeyPair {
    return this.plane.authority.client(user, groups);
  }

  async addNode(name: string, options: NodeOptions = {}): Promise<StandIn> {
    const address = await this.addresses.take();
    if (this.#closed) throw new Error('The cluster is closed.');
    const node = new StandIn(
      name,
      address,
      join(this.dir, 'nodes', name),
      this.plane,
      this.addresses,
      this.dns,
    );
    this.nodes.push(node);
    try {
      const { inert, fixedGrace } = this.options;
      await node.start({ inert, fixedGrace, ...options });
      return node;
    } catch (error) {
      this.nodes.splice(this.nodes.indexOf(node), 1);
      await node.close();
      throw error;
    }
  }

  /** SIGKILL, and a start with the same address and certificate. */
  restartApiServer(): Promise<void> {
    return this.plane.restartApiServer();
  }

  /** Leaves no process, but keeps the files. */
  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      await Promise.all([...this.nodes, this.kubelet].map((node) => node?.close()));
      await this.plane.close();
      await this.#callOffSweeper();
      await this.addresses.release();
    })());
  }
}
