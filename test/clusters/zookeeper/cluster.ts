// Real ZooKeeper servers on loopback, and the faults that tests need.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Daemon } from '../daemon.ts';
import type { Cluster } from '../foreground.ts';
import type { Progress } from '../maven.ts';
import { claimSubnet, type Subnet } from '../subnet.ts';
import { run } from '../tether.ts';
import { waitFor } from '../wait.ts';
import { installZooKeeper, type Programs } from './programs.ts';
import { CLIENT_PORT, serverConfig } from './settings.ts';

/** Each is a JVM, and larger ensembles are rare. */
export const MAX_SERVERS = 7;
/** A server that is starting may accept a connection and never answer. */
const ANSWER_TIMEOUT_MS = 2000;

export interface ZooKeeperOptions {
  servers?: number;
}

/** Servers count from 0. */
export class ZooKeeperCluster implements Cluster {
  /** Each server's `host:port`. */
  readonly addresses: string[];
  readonly connect: string;
  readonly env: Record<string, string>;
  readonly #hosts: string[];
  readonly #servers: Daemon[];
  #closed?: Promise<void>;

  /** Resolves once every server takes clients. `dir` must be empty. */
  static async start(
    dir: string,
    { servers = 1 }: ZooKeeperOptions = {},
    progress: Progress = {},
  ): Promise<ZooKeeperCluster> {
    const programs = await installZooKeeper(dir, progress);
    const subnet = await claimSubnet();
    const cluster = new ZooKeeperCluster(dir, servers, programs, subnet, progress.signal);
    try {
      await cluster.start();
      return cluster;
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  private constructor(
    readonly dir: string,
    length: number,
    private readonly programs: Programs,
    private readonly subnet: Subnet,
    private readonly signal?: AbortSignal,
  ) {
    this.#hosts = Array.from({ length }, (_, index) => subnet.address(index + 1));
    this.#servers = this.#hosts.map(
      (_, index) => new Daemon(`zk${index}`, join(dir, `zk${index}`)),
    );
    this.addresses = this.#hosts.map((host) => `${host}:${CLIENT_PORT}`);
    this.connect = this.addresses.join(',');
    this.env = { ZOOKEEPER: this.connect };
  }

  /** SIGKILL for one server, or for all. */
  async kill(server?: number): Promise<void> {
    await Promise.all(this.#chosen(server).map((daemon) => daemon.kill()));
  }

  /** Starts one server, or all, if down. If that makes a quorum, waits until it takes clients. */
  async start(server?: number, { wipe = false } = {}): Promise<void> {
    if (this.#closed) throw new Error('The cluster is closed.');
    for (const daemon of this.#chosen(server)) if (!daemon.running) this.#launch(daemon, wipe);

    const up = this.#servers.filter((daemon) => daemon.running);
    const ready = up.length > this.#servers.length / 2 ? /^Mode: /m : /not currently serving/;
    const check = async (): Promise<boolean> => {
      for (const daemon of up) daemon.assertRunning();
      return (await this.#reports(up)).every((report) => ready.test(report));
    };
    await waitFor(`ZooKeeper (logs are under ${this.dir})`, check, { signal: this.signal });
  }

  async restart(server?: number, options: { wipe?: boolean } = {}): Promise<void> {
    await this.kill(server);
    await this.start(server, options);
  }

  /** Waits until a server leads. A lone one always does. */
  async leader(): Promise<number> {
    const found = await waitFor('a leader', async () => {
      const reports = await this.#reports(this.#servers);
      const index = reports.findIndex((report) => /^Mode: (leader|standalone)/m.test(report));
      return index < 0 ? undefined : { index };
    });
    return found.index;
  }

  /** The packets that the running servers have had since they started, this query's included. */
  async received(): Promise<number> {
    const counts = this.#servers.map(async (daemon, index) => {
      if (!daemon.running) return 0;
      const count = /^Received: (\d+)/m.exec(await this.ask('srvr', index))?.[1];
      if (!count) throw new Error(`${daemon.name} is not serving, so it gives no count.`);
      return Number(count);
    });
    return (await Promise.all(counts)).reduce((sum, count) => sum + count);
  }

  /** A server's answer to a four-letter command. */
  ask(command: string, server = 0): Promise<string> {
    const socket = connect({ host: this.#hosts[server]!, port: CLIENT_PORT });
    socket.setTimeout(ANSWER_TIMEOUT_MS, () =>
      socket.destroy(new Error(`No answer to ${command}.`)),
    );
    socket.write(command);
    return text(socket);
  }

  /** As `zkCli.sh ARGS…`, less its lines about connecting. Throws if it fails. */
  async cli(...args: string[]): Promise<string> {
    const command = this.programs.cli(['-server', this.connect, ...args]);
    const { ok, output } = await run(command, this.signal);
    const answer = output.replace(/^(Connecting to |WATCHER::|WatchedEvent ).*/gm, '').trim();
    if (!ok) throw new Error(`zkCli ${args.join(' ')} failed: ${answer}`);
    return answer;
  }

  /** Leaves no process, but keeps the files. */
  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      await Promise.all(this.#servers.map((daemon) => daemon.end()));
      this.subnet.release();
    })());
  }

  #chosen(server?: number): Daemon[] {
    if (server === undefined) return this.#servers;
    const daemon = this.#servers[server];
    if (daemon) return [daemon];
    throw new Error(
      `There is no server ${server}: they count from 0 to ${this.#servers.length - 1}.`,
    );
  }

  #launch(daemon: Daemon, wipe: boolean): void {
    const index = this.#servers.indexOf(daemon);
    const data = join(daemon.dir, 'data');
    if (wipe) rmSync(data, { recursive: true, force: true });
    mkdirSync(data, { recursive: true });
    writeFileSync(join(data, 'myid'), `${index + 1}\n`);
    const config = join(daemon.dir, 'zoo.cfg');
    writeFileSync(config, serverConfig(this.#hosts[index]!, this.#hosts));
    daemon.start(this.programs.server(config));
  }

  /** Empty for a server that does not answer. */
  #reports(daemons: Daemon[]): Promise<string[]> {
    return Promise.all(
      daemons.map((daemon) => this.ask('srvr', this.#servers.indexOf(daemon)).catch(() => '')),
    );
  }
}
