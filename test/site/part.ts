// A daemon of the site, on a host of its own that has its name.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Daemon } from '../clusters/daemon.ts';
import type { Command } from '../clusters/tether.ts';
import { waitFor } from '../clusters/wait.ts';
import type { Host } from './network.ts';

export class Part {
  readonly name: string;
  readonly daemon: Daemon;
  /** False from a kill until the next start, so that any other ending is noticed. */
  wanted = false;

  constructor(
    readonly host: Host,
    dir: string,
    private readonly command: Omit<Command, 'cwd'>,
    /** What its log says once it has started. */
    private readonly up: RegExp,
  ) {
    this.name = host.name;
    this.daemon = new Daemon(host.name, join(dir, host.name));
  }

  async start(): Promise<void> {
    const { daemon, command } = this;
    daemon.start({ ...command, argv: this.host.command(command.argv, daemon.dir) });
    this.wanted = true;
    const isUp = () => (daemon.assertRunning(), this.up.test(daemon.log()));
    await waitFor(`${this.name} to start`, isUp, { intervalMs: 200 });
  }

  /** SIGKILL for the daemon alone. An NM's containers run on. */
  kill(): Promise<void> {
    this.wanted = false;
    return this.daemon.kill();
  }

  pause(): void {
    process.kill(this.#pid(), 'SIGSTOP');
  }

  resume(): void {
    process.kill(this.#pid(), 'SIGCONT');
  }

  /** The processes on its host other than itself. */
  strangers(): number[] {
    return this.host.pids().filter((pid) => pid !== this.#pid());
  }

  /** Its log over all its lives. */
  story(): string {
    return readFileSync(this.daemon.logFile, 'utf8');
  }

  #pid(): number {
    return Number(readFileSync(join(this.daemon.dir, 'pid'), 'utf8'));
  }
}
