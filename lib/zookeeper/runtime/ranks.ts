// Taking a rank and looking one up, by the steps in docs/reference/znodes.md.
import { MAX_RANKS } from '../../protocol/registry.ts';
import { decode, Registrant, NameRecord, Owner, ticketPrefix } from '../layout.ts';
import { hasCode, type Operation, sequenceOf, type Znode } from '../session.ts';
import { newToken } from '../session/sequential.ts';
import { nameInUse, type Recipe } from './claim.ts';
import { ClaimError } from './outcomes.ts';
import type { Identity, RunAccess } from './run-access.ts';
import { until } from './until.ts';

/** A rank that is this process's or nobody's, and the versions at which that was so. */
interface Choice {
  rank: number;
  nameVersion?: number;
  owner?: Znode;
}

/** Claims a rank: the one reserved for this process's name, or else a newly drawn one. */
export class RankRecipe implements Recipe {
  readonly data: string;
  /** The rank, once it has been confirmed. It never changes after that. */
  rank?: number;
  readonly #name: string;
  /** The rank of a transaction that was sent, and whose reply may have been lost. */
  #tried?: number;

  constructor(
    private readonly access: RunAccess,
    private readonly me: Identity,
    details: Pick<Registrant, 'address' | 'pid'>,
  ) {
    this.data = JSON.stringify({ ...me, ...details, token: newToken() } satisfies Registrant);
    this.#name = `${access.paths.names}/${me.process}`;
  }

  path(): string | undefined {
    return this.#tried === undefined ? undefined : `${this.access.paths.held}/${this.#tried}`;
  }

  async complete(): Promise<void> {
    this.rank = this.#tried;
  }

  async make(): Promise<void> {
    const { session, paths, acl } = this.access;
    const name = await session.get(this.#name);
    const { rank, nameVersion, owner } =
      this.rank === undefined ? await this.#choose(name) : await this.#keep(this.rank, name);

    // `held` must be read after the owner. The transaction checks the owner's version, and so fails
    // if anyone has taken the rank since.
    const path = `${paths.held}/${rank}`;
    const held = await session.get(path);
    const registrant = held?.data === this.data ? undefined : decode(Registrant, held?.data);
    if (registrant?.process === this.me.process && registrant.attempt === this.me.attempt) {
      throw nameInUse(this.me.process, 'is registered');
    }

    const write = (path: string, value: object, version?: number): Operation =>
      version === undefined
        ? { op: 'create', path, data: JSON.stringify(value), acl }
        : { op: 'set', path, data: JSON.stringify(value), version };
    this.#tried = rank;
    await session.multi([
      write(`${paths.owners}/${rank}`, this.me, owner?.stat.version),
      write(this.#name, { rank }, nameVersion),
      ...(held ? [{ op: 'remove', path } as const] : []),
      { op: 'create', path, data: this.data, acl, mode: 'ephemeral' },
    ]);
  }

  /** Finds the rank of this name, or draws tickets until one gives a rank that is free. */
  async #choose(name?: Znode): Promise<Choice> {
    let nameVersion = name?.stat.version;
    let rank = name && (decode(NameRecord, name.data)?.rank ?? (await this.#findTicket()));
    for (; ; rank = undefined) {
      if (rank === undefined) {
        rank = await this.#draw(nameVersion);
        nameVersion = (nameVersion ?? -1) + 1;
      }
      if (rank >= MAX_RANKS) throw new ClaimError('full', `A run has at most ${MAX_RANKS} ranks.`);
      const { owner, anothers } = await this.#ownerOf(rank);
      if (!anothers) return { rank, nameVersion, owner };
    }
  }

  /** Checks that the rank which this process had is still its own, and throws if not. */
  async #keep(rank: number, name?: Znode): Promise<Choice> {
    // After a wipe, a later attempt may have been given a different rank.
    const named = decode(NameRecord, name?.data)?.rank ?? rank;
    if (named !== rank) await this.#ownerOf(named);
    const { owner, anothers } = await this.#ownerOf(rank);
    if (!anothers) return { rank, nameVersion: name?.stat.version, owner };
    const message = `ZooKeeper lost its data, and another process then took rank ${rank}.`;
    throw new ClaimError('taken', message);
  }

  /** Reads who a rank is reserved for. Throws if that is a later attempt of this process. */
  async #ownerOf(rank: number): Promise<{ owner?: Znode; anothers: boolean }> {
    let owner: Znode | undefined;
    try {
      owner = await this.access.session.get(`${this.access.paths.owners}/${rank}`);
    } catch (error) {
      if (hasCode(error, 'NO_AUTH')) return { anothers: true };
      throw error;
    }
    const found = decode(Owner, owner?.data);
    if (found?.process !== this.me.process) return { owner, anothers: owner !== undefined };
    if (found.attempt <= this.me.attempt) return { owner, anothers: false };
    const message = `Attempt ${found.attempt} of ${found.process} has superseded attempt ${this.me.attempt}.`;
    throw new ClaimError('superseded', message);
  }

  /**
   * Draws a ticket, and returns its number. The name's node is written in the same transaction, so
   * that a repeat after a lost reply finds the ticket and draws no second one.
   */
  async #draw(version?: number): Promise<number> {
    const { session, paths, acl } = this.access;
    const [, ticket] = await session.multi([
      version === undefined
        ? { op: 'create', path: this.#name, acl }
        : { op: 'set', path: this.#name, data: '', version },
      {
        op: 'create',
        path: `${paths.tickets}/${ticketPrefix(this.me.process)}`,
        mode: 'persistent-sequential',
        acl,
      },
    ]);
    return sequenceOf(ticket!);
  }

  async #findTicket(): Promise<number | undefined> {
    const tickets = (await this.access.session.children(this.access.paths.tickets)) ?? [];
    const prefix = ticketPrefix(this.me.process);
    const own = tickets.filter((ticket) => ticket.startsWith(prefix)).map(sequenceOf);
    return own.findLast(Number.isInteger);
  }
}

/** Returns the process that has a rank now, if any does. */
export async function registrantOf(
  { session, paths }: RunAccess,
  rank: number,
  signal?: AbortSignal,
): Promise<Registrant | undefined> {
  const node = await session.retrying(() => session.get(`${paths.held}/${rank}`), signal);
  return decode(Registrant, node?.data);
}

/** Waits until some process has a rank. */
export function awaitRegistrant(
  { session, paths }: RunAccess,
  rank: number,
  signal?: AbortSignal,
): Promise<Registrant> {
  const path = `${paths.held}/${rank}`;
  return until(session, { paths: [path], signal }, async () =>
    (await session.watching.exists(path))
      ? decode(Registrant, (await session.get(path))?.data)
      : undefined,
  );
}
