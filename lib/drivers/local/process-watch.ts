// Waits for what the kernel tells only a parent. One timer serves all the waits of a kind, and
// runs only while there are any.
import { liveProcesses, signalGroup } from './processes.ts';

/** A signalled group is usually gone in milliseconds, but may take its whole grace. */
const FIRST_GROUP_CHECK_MS = 5;
const SLOWEST_GROUP_CHECK_MS = 200;

/** Finds only adopted wrappers that were killed: any other ending is written to a watched file. */
const ADOPTED_CHECK_MS = 1000;

export class ProcessWatch {
  readonly #groups = new Map<number, () => void>();
  #groupTimer?: NodeJS.Timeout;
  #groupDelayMs = 0;
  readonly #adopted = new Set<() => void>();
  #adoptedTimer?: NodeJS.Timeout;

  whenGroupEnds(group: number, ended: () => void): void {
    this.#groups.set(group, ended);
    this.hurry();
  }

  /** A signal has just been sent, so an end is likely soon. */
  hurry(): void {
    if (this.#groupTimer && this.#groupDelayMs === FIRST_GROUP_CHECK_MS) return;
    this.#checkGroupsIn(FIRST_GROUP_CHECK_MS);
  }

  /** Calls `check` now and then, until the returned function is called. */
  checkAdopted(check: () => void): () => void {
    this.#adopted.add(check);
    this.#adoptedTimer ??= setInterval(() => {
      for (const each of this.#adopted) each();
    }, ADOPTED_CHECK_MS);
    return () => {
      this.#adopted.delete(check);
      if (this.#adopted.size > 0) return;
      clearInterval(this.#adoptedTimer);
      this.#adoptedTimer = undefined;
    };
  }

  close(): void {
    clearTimeout(this.#groupTimer);
    clearInterval(this.#adoptedTimer);
  }

  #checkGroupsIn(delayMs: number): void {
    clearTimeout(this.#groupTimer);
    this.#groupDelayMs = delayMs;
    this.#groupTimer = this.#groups.size ? setTimeout(() => this.#check(), delayMs) : undefined;
  }

  #check(): void {
    let live: Set<number> | undefined;
    const hasLiveMember = (group: number): boolean => {
      if (!signalGroup(group, 0)) return false;
      try {
        live ??= new Set(liveProcesses().map((each) => each.group));
      } catch {
        return true;
      }
      if (live.has(group)) return true;
      // Zombies, or a child forked while the table was being read. This ends the second kind.
      signalGroup(group, 'SIGKILL');
      return false;
    };
    for (const [group, ended] of this.#groups) {
      if (hasLiveMember(group)) continue;
      this.#groups.delete(group);
      ended();
    }
    this.#checkGroupsIn(Math.min(this.#groupDelayMs * 2, SLOWEST_GROUP_CHECK_MS));
  }
}
