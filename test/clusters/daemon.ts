import type { ChildProcess } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync } from 'node:fs';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, endGroup, spawnTethered } from './tether.ts';

const SHOWN_LINES = 8;

/** A server that can be killed and started again. Its folder holds its `log` and its `pid`. */
export class Daemon {
  readonly logFile: string;
  /** Every life so far, as the children of an earlier one may still run. */
  #lives: ChildProcess[] = [];
  #ended: Promise<unknown> = Promise.resolve();
  #logStart = 0;

  constructor(
    readonly name: string,
    readonly dir: string,
  ) {
    this.logFile = join(dir, 'log');
    mkdirSync(dir, { recursive: true });
  }

  get running(): boolean {
    const child = this.#lives.at(-1);
    return child?.exitCode === null && child.signalCode === null;
  }

  start(command: Omit<Command, 'cwd'>): void {
    if (this.running) throw new Error(`${this.name} is already running.`);
    const log = openSync(this.logFile, 'a');
    this.#logStart = fstatSync(log).size;
    const child = spawnTethered({ ...command, cwd: this.dir }, log);
    closeSync(log);
    this.#lives.push(child);

    const pidFile = join(this.dir, 'pid');
    writeFileSync(pidFile, `${child.pid}\n`);
    this.#ended = new Promise((resolve) => child.once('exit', resolve).once('error', resolve)).then(
      () => rmSync(pidFile, { force: true }),
    );
  }

  /** What it has logged since its last start. */
  log(): string {
    return readFileSync(this.logFile).subarray(this.#logStart).toString();
  }

  assertRunning(): void {
    if (this.running) return;
    // Stack frames would push the reason out of sight.
    const lines = this.log().match(/^\S.*/gm) ?? [];
    const errors = lines.filter((line) =>
      /\b(ERROR|FATAL)\b|^\S+(Exception|Error)\b|^Caused/.test(line),
    );
    const shown = [...new Set(errors.length > 0 ? errors : lines)].slice(-SHOWN_LINES);
    throw new Error(
      [`${this.name} ended while starting. From ${this.logFile}:`, ...shown].join('\n  '),
    );
  }

  /** SIGKILL for the server alone, as in a crash. */
  async kill(): Promise<void> {
    this.#lives.at(-1)?.kill('SIGKILL');
    await this.#ended;
  }

  /** SIGKILL for the server and for the children that stayed in its group. */
  async end(): Promise<void> {
    await Promise.all([this.#ended, ...this.#lives.splice(0).map(endGroup)]);
  }
}
