// The worker's side of groups: joining, leaving, and waiting for one to empty.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Mark, markName, Members, readMark } from '../members.ts';
import { ignoring, type Znode } from '../session.ts';
import { newToken } from '../session/sequential.ts';
import { nameInUse, type Recipe } from './claim.ts';
import type { Emptied } from './outcomes.ts';
import type { Identity, RunAccess } from './run-access.ts';
import { RELIST_MS, until } from './until.ts';

/** A long grace is waited out in steps, as a timer holds only 24 days. */
const LONGEST_TIMER_MS = 3_600_000;

/** Claims a member's `live` mark, and keeps its lasting mark in step. */
export class MemberRecipe implements Recipe {
  readonly data = JSON.stringify({ token: newToken() });

  constructor(
    private readonly access: RunAccess,
    private readonly group: string,
    private readonly me: Identity,
  ) {}

  path(mark: Mark['mark'] = 'live'): string {
    const { process: member, attempt } = this.me;
    return `${this.access.paths.groups}/${markName({ group: this.group, member, attempt, mark })}`;
  }

  async make(existing?: Znode): Promise<void> {
    const { session, acl } = this.access;
    if (existing && existing.data !== this.data) {
      throw nameInUse(this.me.process, `is in the group ${this.group}`);
    }
    const path = this.path();
    await session.multi([
      ...(existing ? [{ op: 'remove', path } as const] : []),
      { op: 'create', path, data: this.data, acl, mode: 'ephemeral' },
    ]);
  }

  complete(): Promise<void> {
    return this.#turn('left', 'joined');
  }

  /**
   * Marks the member as having left. Call it after the claim has stopped, which would mark it as
   * joined again, and before the release, after which it would look crashed.
   */
  async markLeft(signal?: AbortSignal): Promise<void> {
    const { session, paths } = this.access;
    await until(session, { paths: [paths.open], signal }, async () => {
      if (!(await session.watching.exists(paths.open))) return undefined;
      await this.#turn('joined', 'left');
      return true;
    });
  }

  /** Replaces one lasting mark with another. The new one is made first, so there is always one. */
  async #turn(from: Mark['mark'], to: Mark['mark']): Promise<void> {
    const { session, acl } = this.access;
    await session.create(this.path(to), '', { acl }).catch(ignoring('NODE_EXISTS'));
    await session.remove(this.path(from)).catch(ignoring('NO_NODE'));
  }
}

/** Waits until `expect` members have joined, and each has left or been absent for `graceMs`. */
export async function awaitEmptied(
  { session, paths }: RunAccess,
  group: string,
  { expect, graceMs, signal }: { expect: number; graceMs: number; signal?: AbortSignal },
): Promise<Emptied> {
  const { watching } = session;
  const members = new Members();
  /** Since when this watcher has seen one tree without a break. */
  let view: { tree: bigint; since: number } | undefined;
  let absentSince = new Map<string, number>();
  const stop = session.on('suspended', () => (view = undefined));

  const look = async (lookAgainIn: (ms: number) => void): Promise<Emptied | undefined> => {
    if (view) await sleep(RELIST_MS);
    const open = await watching.exists(paths.open);
    const children = open && (await watching.children(paths.groups));
    const now = performance.now();
    if (!open || !children) {
      // No watch tells of a folder that comes back.
      if (open) lookAgainIn(session.timeoutMs);
      return (view = undefined);
    }
    if (view?.tree !== open.created) {
      view = { tree: open.created, since: now };
      absentSince.clear();
    }
    const marks = children.flatMap((child) => readMark(child) ?? []);
    members.update(marks.filter((mark) => mark.group === group));

    const all = members.all();
    const marked = (which: Mark['mark']): Mark[] => all.filter(({ mark }) => mark === which);
    const absent = marked('joined');
    absentSince = new Map(absent.map(markName).map((key) => [key, absentSince.get(key) ?? now]));
    if (all.length < expect || marked('live').length > 0) return undefined;

    if (absent.length > 0) {
      // What cut this watcher off may have cut the members off too, so they get time to return.
      let dueAt = view.since + session.timeoutMs;
      for (const since of absentSince.values()) dueAt = Math.max(dueAt, since + graceMs);
      if (now < dueAt) return void lookAgainIn(Math.min(dueAt - now, LONGEST_TIMER_MS));
    }
    const names = (marks: Mark[]): string[] => marks.map(({ member }) => member).sort();
    return { finished: names(marked('left')), crashed: names(absent) };
  };
  return until(session, { paths: [paths.open, paths.groups], signal }, look).finally(stop);
}
