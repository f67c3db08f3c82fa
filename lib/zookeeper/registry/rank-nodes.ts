// Reads a run's ranks, and puts back what keeps them reserved after ZooKeeper has lost it.
import type { Rank } from '../../protocol/registry.ts';
import { inBatches } from '../batches.ts';
import { decode, Registrant, instanceOf, Owner, rankNamed, ticketPrefix } from '../layout.ts';
import { hasCode, ignoring } from '../session.ts';
import type { Tree } from './tree.ts';

/**
 * Names the tickets that only use up a number. No process has this name, as it ends in no index.
 */
const FILLER = ticketPrefix('restored');

/** The sidecar's view of one run's ranks. */
export class RankNodes {
  readonly #known = new Map<number, { owner?: Owner; told?: string; stop(): void }>();
  readonly #stale = new Set<number>();
  readonly #changed = new Map<number, Rank>();

  constructor(
    private readonly tree: Tree,
    private readonly onStale: () => void,
  ) {}

  /**
   * Reads the ranks whose watch has fired. With `all` it reads every one, which a new connection
   * needs, as watches end with the old.
   */
  async read(all: boolean): Promise<void> {
    const { paths, acls } = this.tree;
    const listed = new Set((await this.tree.list(paths.owners)).map(rankNamed));
    for (const rank of listed) if (rank !== undefined && !this.#known.has(rank)) this.#add(rank);
    const lost = [...this.#known].filter(([rank, { owner }]) => owner && !listed.has(rank));
    await inBatches(lost, ([rank, { owner }]) =>
      this.tree.put(`${paths.owners}/${rank}`, acls.leaf, JSON.stringify(owner)),
    );
    await inBatches([...(all ? this.#known.keys() : this.#stale)], (rank) => this.#readOne(rank));
    if (all) await this.#reserve();
  }

  /** Returns the ranks that have changed since the last call. */
  take(): Rank[] {
    const ranks = [...this.#changed.values()];
    this.#changed.clear();
    return ranks;
  }

  stop(): void {
    for (const { stop } of this.#known.values()) stop();
  }

  #add(rank: number): void {
    const stop = this.tree.session.changes.on(`${this.tree.paths.held}/${rank}`, () => {
      this.#stale.add(rank);
      this.onStale();
    });
    this.#known.set(rank, { stop });
    this.#stale.add(rank);
  }

  async #readOne(rank: number): Promise<void> {
    const { session, paths } = this.tree;
    const known = this.#known.get(rank)!;
    this.#stale.delete(rank);
    const held = await this.#watchHeld(`${paths.held}/${rank}`);
    const registrant = decode(Registrant, held);
    const record = registrant
      ? held
      : await session.get(`${paths.owners}/${rank}`).then(dataOf, hidden);
    known.owner = decode(Owner, record) ?? known.owner;

    const news: Rank = {
      rank,
      live: held !== undefined,
      ...(known.owner && { instance: instanceOf(known.owner.process) }),
      ...(registrant && { address: registrant.address }),
      ...(registrant?.pid !== undefined && { pid: registrant.pid }),
    };
    if (JSON.stringify(news) !== known.told) this.#changed.set(rank, news);
    known.told = JSON.stringify(news);
  }

  async #watchHeld(path: string): Promise<string | undefined> {
    const { watching } = this.tree.session;
    for (;;) {
      const data = await watching.get(path).then(dataOf, hidden);
      if (data !== undefined) return data;
      // Only `exists` leaves a watch on a node that is missing.
      if (!(await watching.exists(path).catch(ignoring('NO_AUTH')))) return undefined;
    }
  }

  /**
   * Puts back lost names and tickets, so that a replacement finds its rank, and a newcomer draws
   * none that is taken.
   */
  async #reserve(): Promise<void> {
    const { session, paths, acls } = this.tree;
    const names = new Set(await session.children(paths.names));
    const unnamed = [...this.#known].filter(([, { owner }]) => owner && !names.has(owner.process));
    await inBatches(unnamed, ([rank, { owner }]) =>
      this.tree.put(`${paths.names}/${owner!.process}`, acls.leaf, JSON.stringify({ rank })),
    );

    const fillers = [];
    const drawn = (await session.exists(paths.tickets))?.childCount ?? 0;
    for (let rank = drawn; this.#known.has(rank); rank++) fillers.push(rank);
    const options = { acl: acls.leaf, mode: 'persistent-sequential' } as const;
    await inBatches(fillers, () => session.create(`${paths.tickets}/${FILLER}`, '', options));
  }
}

const dataOf = (node?: { data: string }): string | undefined => node?.data;

/** For `catch`: treats a node that its maker lets nobody read as empty. */
function hidden(error: unknown): string {
  if (hasCode(error, 'NO_AUTH')) return '';
  throw error;
}
