// Reads a run's groups, puts back the marks that ZooKeeper has lost, and clears outdated ones.
import { MAX_GROUPS, type GroupCounts, type RegistryNews } from '../../protocol/registry.ts';
import { inBatches } from '../batches.ts';
import { markName, Members, readMark } from '../members.ts';
import { ignoring } from '../session.ts';
import type { Tree } from './tree.ts';

/** The sidecar's view of one run's groups. */
export class GroupNodes {
  readonly #members = new Members();
  readonly #told = new Map<string, GroupCounts>();
  /**
   * Runs while members come back after ZooKeeper has lost its data. None counts as crashed
   * meanwhile.
   */
  #refilling?: NodeJS.Timeout;

  constructor(
    private readonly tree: Tree,
    private readonly onStale: () => void,
  ) {}

  async read(): Promise<void> {
    const { session, paths, acls } = this.tree;
    const marks = (await this.tree.list(paths.groups)).flatMap((child) => readMark(child) ?? []);
    const missing = this.#members.update(marks);
    if (missing.length > 0) this.#awaitRefill();
    await inBatches(missing, (mark) =>
      this.tree.put(`${paths.groups}/${markName(mark)}`, acls.leaf),
    );
    const outdated = marks.filter(
      (mark) => mark.mark !== 'live' && this.#members.isSuperseded(mark),
    );
    await inBatches(outdated, (mark) =>
      session.remove(`${paths.groups}/${markName(mark)}`).catch(ignoring('NO_NODE', 'NOT_EMPTY')),
    );
  }

  /** Returns the groups that have changed since the last call. */
  take(): RegistryNews['groups'] {
    const news = [];
    for (const [group, counts] of this.#members.counts()) {
      const told = this.#told.get(group);
      if (told ? JSON.stringify(told) === JSON.stringify(counts) : this.#told.size >= MAX_GROUPS) {
        continue;
      }
      if (this.#refilling && counts.crashed > (told?.crashed ?? 0)) continue;
      this.#told.set(group, counts);
      news.push({ group, ...counts });
    }
    return news;
  }

  stop(): void {
    clearTimeout(this.#refilling);
  }

  #awaitRefill(): void {
    clearTimeout(this.#refilling);
    this.#refilling = setTimeout(() => {
      this.#refilling = undefined;
      this.onStale();
    }, this.tree.session.timeoutMs).unref();
  }
}
