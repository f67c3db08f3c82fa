// Carries faults out, and heals each when its time is up.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning } from '../../lib/drivers/local/processes.ts';
import { waitFor } from '../clusters/wait.ts';
import type { Fault } from './schedule.ts';
import type { Site } from './site.ts';

/** Faults of the standby alone show little. */
const ACTIVE_SHARE = 0.75;

export class Faults {
  readonly done: Fault[] = [];
  /** By the name of the part or the instance. */
  readonly #underWay = new Map<string, Promise<void>>();

  constructor(
    private readonly site: Site,
    private readonly signal: AbortSignal,
    private readonly say: (line: string) => void,
    private readonly fail: (error: Error) => void,
  ) {}

  /** Resolves once it has begun, which waits for one of its kind to be free of faults. */
  async begin(fault: Fault): Promise<void> {
    const { signal } = this;
    const target = await waitFor(`a ${fault.kind}`, () => this.#choose(fault), { signal });
    const lasts =
      fault.kind === 'worker' && fault.action === 'kill' ? '' : ` for ${fault.forMs} ms`;
    const what = `${fault.action} ${target.name}${lasts}`;
    const note = (type) => this.site.journal.add({ type, what, at: new Date().toISOString() });
    this.say(what);
    note('fault');
    this.done.push(fault);
    const work = fault.action === 'kill' ? this.#kill(target, fault) : this.#pause(target, fault);
    const healed = work.then(() => note('healed'), this.fail);
    this.#underWay.set(
      target.name,
      healed.finally(() => this.#underWay.delete(target.name)),
    );
  }

  async healed(): Promise<void> {
    await Promise.all(this.#underWay.values());
  }

  /** Throws if a part has ended by itself. */
  checkParts(): void {
    const gone = this.site.parts.find(({ name, pid }) => !this.#underWay.has(name) && !pid());
    if (gone) throw new Error(`${gone.name} ended by itself.`);
  }

  #choose({ kind, which }: Fault) {
    this.checkParts();
    const { journal, parts, terms } = this.site;
    const all =
      kind === 'worker'
        ? journal.living().map((worker) => ({ name: worker.instance, worker }))
        : parts.filter((part) => part.kind === kind);
    const free = all.filter(({ name }) => !this.#underWay.has(name));
    if (kind !== 'sidecar' || free.length < 2) return free[Math.floor(which * free.length)];
    const active = terms().at(-1);
    return free.find((part) => (part === active) === which < ACTIVE_SHARE);
  }

  async #kill(target, { forMs }: Fault): Promise<void> {
    if (target.worker) return this.#killWorker(target.worker);
    await target.kill();
    await sleep(forMs, undefined, { signal: this.signal });
    await target.start();
  }

  #killWorker(worker): void {
    this.site.journal.add({ ...worker, type: 'killed' });
    try {
      if (isRunning(worker)) process.kill(worker.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }

  /** Through a shell, which lets the process go on even if this one is killed meanwhile. */
  async #pause(target, { forMs }: Fault): Promise<void> {
    const pid = String(target.worker?.pid ?? target.pid());
    const script = 'kill -STOP "$1" && { read _; kill -CONT "$1"; }';
    const stdio = ['pipe', 'ignore', 'ignore'];
    const shell = spawn('/bin/sh', ['-c', script, 'sh', pid], { stdio, detached: true });
    const ended = once(shell, 'exit');
    try {
      await sleep(forMs, undefined, { signal: this.signal });
    } finally {
      shell.stdin.destroy();
      await ended;
    }
  }
}
