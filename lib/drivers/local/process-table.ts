// One scan of /proc, which serves all the containers that are ending.
import { SHELLS } from '../kit/ending-rules.ts';
import { marksIn } from '../supervisor/mark.ts';
import { lastPid, listPids, type LiveProcess, readProcess, readShort } from './processes.ts';

/** A busy machine always has newer processes, so a scan lists /proc only so often. */
const MAX_LISTINGS = 8;

type Link = 'parent' | 'group' | 'session' | 'mark';

/** Returns a key for a process that a later one with the same pid does not share. */
export const keyOf = ({ pid, start }: LiveProcess): string => `${pid}:${start}`;

/** The processes that one scan found, indexed by what may link them to a container. */
export class ProcessTable {
  /** The scan saw every live process up to this pid. */
  readonly lastPid: number;
  readonly #byPid = new Map<number, LiveProcess>();
  readonly #linked: Record<Link, Map<number | string, LiveProcess[]>> = {
    parent: new Map(),
    group: new Map(),
    session: new Map(),
    mark: new Map(),
  };
  /**
   * Each process's marks, by `keyOf`. The next scan reuses them, as limits cost more to read than
   * the rest.
   */
  readonly #marks = new Map<string, string[]>();

  /**
   * Leaves out processes that started before `since`, and this one. A process that forks and exits
   * during a scan hides its child from it, as a daemon does, so it lists /proc until nothing is new.
   */
  constructor(since: number, earlier?: ProcessTable) {
    const seen = new Set([process.pid]);
    let listings = 0;
    let news: number[];
    do {
      this.lastPid = lastPid();
      news = listPids().filter((pid) => !seen.has(pid));
      for (const pid of news) {
        seen.add(pid);
        const found = readProcess(pid);
        if (found && Number(found.start) >= since) this.#add(found, earlier);
      }
    } while (news.length > 0 && lastPid() !== this.lastPid && ++listings < MAX_LISTINGS);
  }

  get(pid: number): LiveProcess | undefined {
    return this.#byPid.get(pid);
  }

  /** The processes whose parent, group, session or mark is this one. */
  with(link: Link, value: number | string): LiveProcess[] {
    return this.#linked[link].get(value) ?? [];
  }

  #add(found: LiveProcess, earlier?: ProcessTable): void {
    this.#byPid.set(found.pid, found);
    for (const link of ['parent', 'group', 'session'] as const)
      this.#link(link, found[link], found);
    const known = earlier && earlier.#marks.get(keyOf(found));
    const marks = known ?? marksIn(readShort(`/proc/${found.pid}/limits`) ?? '');
    // The supervisor's shell may be about to take a mark. No other process ever gains one of ours.
    if (!SHELLS.includes(found.name)) this.#marks.set(keyOf(found), marks);
    for (const mark of marks) this.#link('mark', mark, found);
  }

  #link(link: Link, value: number | string, found: LiveProcess): void {
    const others = this.#linked[link].get(value);
    if (others) others.push(found);
    else this.#linked[link].set(value, [found]);
  }
}
