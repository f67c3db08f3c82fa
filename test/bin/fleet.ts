// `serve` and several sidecars as separate programs, with a real ZooKeeper, for one test.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { Herdwick } from '../../lib/client/index.ts';
import { Session } from '../../lib/zookeeper/session.ts';
import type { SharedYarn } from '../drivers/yarn/cluster.ts';
import { TOKEN } from '../support/bin.ts';
import { startZooKeeper, type ZooKeeperCluster } from '../support/zookeeper.ts';
import { box, launches, livingNames } from './workers.ts';

export const PATIENT = { timeout: 90_000, interval: 50 };

export class SharedZooKeeper {
  zookeeper: ZooKeeperCluster;

  constructor(servers = 1) {
    beforeAll(async () => void (this.zookeeper = await startZooKeeper({ servers })));
    afterAll(() => this.zookeeper?.close());
  }
}

/** What a sidecar last said that it is. */
export const roleOf = ({ stderr }) =>
  ({ 'now active': 'active', 'Standing by': 'standby', 'stands by': 'standby' })[
    stderr.match(/now active|Standing by|stands by/g)?.at(-1)
  ];

export class Fleet {
  readonly chroot = `/${randomUUID()}`;
  readonly observer: Session;
  server;
  herdwick: Herdwick;
  #sidecars = 0;

  private constructor(
    readonly zookeeper: ZooKeeperCluster,
    private readonly yarn?: SharedYarn,
  ) {
    this.observer = new Session({ connect: zookeeper.connect + this.chroot, log() {} });
  }

  /** On the local driver, unless given a YARN cluster. */
  static async open(
    { zookeeper }: SharedZooKeeper,
    yarn?: SharedYarn,
    serve = ['--driver', 'none'],
  ): Promise<Fleet> {
    await zookeeper.start();
    const fleet = new Fleet(zookeeper, yarn);
    onTestFinished(async () => void (await Promise.all([fleet.observer.close(), yarn?.clear()])));
    if (yarn) box.env.HADOOP_CONF_DIR = yarn.yarn.confDir;
    fleet.server = await box.serve(serve);
    fleet.herdwick = new Herdwick({ url: fleet.server.url, token: TOKEN });
    return fleet;
  }

  /** Local sidecars share a folder, as they must. On YARN each has an empty one. */
  launch(args: string[] = [], env = {}) {
    const [driver, data] = this.yarn
      ? ['yarn', `sidecar-${++this.#sidecars}`]
      : ['local', 'sidecar'];
    const zookeeper = [
      '--zookeeper',
      this.zookeeper.connect + this.chroot,
      '--session-timeout',
      '3s',
    ];
    const flags = [...zookeeper, ...(this.yarn ? ['--no-yarn-holder'] : []), ...args];
    return box.start(['sidecar', '--driver', driver, '--data', data, ...flags], env);
  }

  async add(role: 'active' | 'standby', args: string[] = [], env = {}) {
    const sidecar = this.launch(args, env);
    await this.becomes(sidecar, role);
    return sidecar;
  }

  async becomes(sidecar, role: 'active' | 'standby'): Promise<void> {
    await expect.poll(() => roleOf(sidecar) === role || sidecar.stderr, PATIENT).toBe(true);
  }

  /** A node's JSON, or its children, below the cluster's. */
  async get(path: string) {
    const node = await this.observer.retrying(() => this.observer.get(`/herdwick/default/${path}`));
    return node && JSON.parse(node.data);
  }

  list(path = '') {
    return this.observer.retrying(() =>
      this.observer.children(`/herdwick/default${path && '/'}${path}`),
    );
  }

  /** The processes, Herdwick and the RM all agree on the size, after just so many launches. */
  async settles(size: number, launched = size): Promise<void> {
    const names = Array.from({ length: size }, (_, index) => `web-${index}`).sort();
    const view = async () => {
      const [{ settled }, rm] = [
        await this.server.client.status('app'),
        await this.yarn?.metrics(),
      ];
      return {
        settled,
        living: livingNames(),
        atRm: rm && [rm.containersAllocated, rm.containersPending],
      };
    };
    await expect
      .poll(view, PATIENT)
      .toEqual({ settled: true, living: names, atRm: this.yarn && [size, 0] });
    expect(launches()).toHaveLength(launched);
  }
}
