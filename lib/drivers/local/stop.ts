// Stops one container's processes, in an order that lets a program stop its own children. This is
// the rule of the supervisor's stop.sh, in steps that `ProcessWatch` takes.
import { UNKILLABLE_AFTER_MS } from '../kit/ending-rules.ts';
import { keyOf, type ProcessTable } from './process-table.ts';
import { lastPid, signalProcess } from './processes.ts';
import type { Tree } from './tree.ts';

/** How a stop is to signal, and whom it tells of its progress. */
export interface StopPlan {
  /**
   * Returns the signal to send, or nothing while the container could not yet hear one. It is asked
   * at each step.
   */
  signal(): string | undefined;
  /** The processes that still wait for their signal, if an earlier driver has sent the first ones. */
  due?: string[];
  /** Some were signalled, and these, by `keyOf`, were there when the stop began and still wait. */
  signalled?(due: string[]): void;
  /** The grace has run out on some process. */
  killing?(): void;
  /** Every process has ended, or is past waiting for. */
  done(): void;
}

/** One stop under way. */
export class Stop {
  killAt = Infinity;
  #halfAt = Infinity;
  #killedAt?: number;
  /**
   * The processes that still wait for the signal, once the first is sent. Those begun after that,
   * such as a trap's last upload, are spared.
   */
  #due?: Set<string>;
  /** The pids given out between the first scan and the first signal, which are not spared. */
  #unseen?: { after: number; upTo: number; but: Set<number> };
  #scanned = false;

  constructor(
    readonly tree: Tree,
    private readonly plan: StopPlan,
  ) {
    if (plan.due) this.#due = new Set(plan.due);
  }

  /**
   * The earlier of each time holds. From `halfAt`, a parent no longer shields its children. All times
   * here are readings of the clock's `elapsed`.
   */
  limit(halfAt: number, killAt: number): void {
    this.#halfAt = Math.min(this.#halfAt, halfAt);
    this.killAt = Math.min(this.killAt, killAt);
  }

  /** Takes a step, and returns whether it was the last. `scan` is called only if the step needs one. */
  step(scan: () => ProcessTable, now: number): boolean {
    const { tree } = this;
    const late = now >= this.killAt;
    const settled = this.#scanned && this.#due && !this.#unseen && !late;
    if (settled) tree.refresh();
    const table = settled && (tree.leader || tree.members.size > 0) ? undefined : scan();
    if (table) tree.find(table);
    this.#scanned = true;
    const hopeless = now >= (this.#killedAt ?? Infinity) + UNKILLABLE_AFTER_MS;
    if (hopeless || (!tree.leader && tree.members.size === 0)) {
      this.plan.done();
      return true;
    }
    const signal = this.plan.signal();
    // Even with no grace, the first step only signals.
    const begins = table && signal && !this.#due && tree.members.size > 0;
    if (begins) this.#begin(signal, table, now);
    else if (late) this.#kill(now);
    else if (signal && this.#due) this.#goOn(signal, this.#due, now);
    // A stopped process acts on a signal only once it is woken.
    for (const each of [tree.leader, ...tree.members.values()]) {
      if (each?.stopped) signalProcess(each.pid, 'SIGCONT');
    }
    return false;
  }

  #begin(signal: string, table: ProcessTable, now: number): void {
    const { members } = this.tree;
    this.#due = new Set([...members.values()].map(keyOf));
    const chosen = this.#choose(this.#due, now);
    const upTo = lastPid();
    for (const pid of chosen) signalProcess(pid, signal);
    const after = table.lastPid;
    if (upTo !== after) this.#unseen = { after, upTo, but: new Set(members.keys()) };
    this.plan.signalled?.([...this.#due]);
  }

  #goOn(signal: string, due: Set<string>, now: number): void {
    if (this.#unseen) {
      const { after, upTo, but } = this.#unseen;
      // Pids wrap around.
      const between = (pid: number): boolean =>
        after <= upTo ? pid > after && pid <= upTo : pid > after || pid <= upTo;
      for (const [pid, member] of this.tree.members) {
        if (between(pid) && !but.has(pid)) due.add(keyOf(member));
      }
      this.#unseen = undefined;
    }
    const chosen = this.#choose(due, now);
    for (const pid of chosen) signalProcess(pid, signal);
    if (chosen.length > 0) this.plan.signalled?.([...due]);
  }

  /** Takes those out of `due` whose turn has come. */
  #choose(due: Set<string>, now: number): number[] {
    if (due.size === 0) return [];
    const reached = this.tree.fromTheTop(now >= this.#halfAt);
    return reached.filter((member) => due.delete(keyOf(member))).map(({ pid }) => pid);
  }

  /** The leader has until the next step to record the exit code, which may not be SIGKILL's. */
  #kill(now: number): void {
    const { leader, members } = this.tree;
    const first = this.#killedAt === undefined;
    this.#killedAt ??= now;
    if (first && members.size > 0) this.plan.killing?.();
    for (const pid of members.keys()) signalProcess(pid, 'SIGKILL');
    if (leader && !first) signalProcess(leader.pid, 'SIGKILL');
  }
}
