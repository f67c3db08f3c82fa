// An app's log: one item for each version, put on the condition that it does not exist.
import { type Clock, jitter } from '../../base/clock.ts';
import type { HistoryEntry } from '../../protocol/api.ts';
import { Problem } from '../../protocol/problem.ts';
import { Builder, type Change, type Draft, type Reason, sortable } from '../../state/index.ts';
import { NO_ITEM, where } from '../conditions.ts';
import type { Key } from '../item.ts';
import { LONG_TAIL_UNITS } from '../limits.ts';
import type { Stored, Table, Written } from '../table.ts';
import { applyStored } from '../upgrades.ts';
import { pack, unpack, writeUnits } from './codec.ts';
import type { Commit, Confirmed } from './confirmed.ts';
import { type Head, readHead } from './head.ts';
import {
  commitKey,
  hasRegressed,
  isInLog,
  isOrphan,
  lostVersion,
  requireInLog,
  withIds,
} from './lineage.ts';
import { readSnapshot } from './snapshots.ts';

/**
 * What a commit holds: its changes to the records, and the entries of history that explain them.
 */
export interface Contents {
  changes: Change[];
  reasons: Reason[];
}

/** A draft, packed, and the state that it was decided on. */
export interface Proposal {
  base: Confirmed;
  draft: Draft;
  data: Uint8Array;
  deadline: number;
  /** The table cannot go back while this process has it open, which saves a read. */
  exclusive?: boolean;
}

const MAX_SENDS = 3;
const MAX_LOADS = 8;

/** Returns the version in a commit's key. */
export const versionOf = (commit: Key): number => Number(commit.sk);

/** Returns a draft's `Contents`, packed. */
export function packCommit({ changesAsJson, reasons }: Draft): Uint8Array {
  return pack(`{"changes":${changesAsJson},"reasons":${JSON.stringify(reasons)}}`);
}

/** Returns a commit's entries of history, as users read them. */
export function historyOf(commit: Commit): HistoryEntry[] {
  const { reasons } = unpack<Contents>(commit.data);
  return reasons.map((reason) => ({ version: versionOf(commit), at: commit.at, ...reason }));
}

/**
 * Yields the stored commits after a version, oldest first. Those at or below the head's floor may
 * be strays.
 */
export function commitsAfter(
  table: Table,
  app: string,
  version: number,
  pageSize?: number,
): AsyncGenerator<Stored<Commit>> {
  return table.query<Commit>(`log#${app}`, { after: sortable(version), pageSize });
}

/**
 * Commits the draft. Returns nothing if another writer took its version, and throws `unavailable`
 * if nobody can tell whether it was committed. After `WentBack` it is certain that it was not.
 */
export async function append(
  table: Table,
  clock: Clock,
  app: string,
  { base, draft, data, deadline, exclusive }: Proposal,
): Promise<Confirmed | undefined> {
  const spent = base.spent + writeUnits(data);
  const key = commitKey(app, draft.version);
  const parent = base.ids.at(-1);
  const commit: Commit = { ...key, id: clock.id(), parent, at: draft.now, spent, data };

  const { written, sends } = await fillSlot(table, clock, commit, deadline);
  const held = written ? commit : await table.get<Commit>(key);
  const ours = held?.id === commit.id;
  if (held && isOrphan(held, parent)) await clearOrphan(table, app, base, held);
  if (!ours && sends === 1) return undefined;

  // A put also succeeds in a slot that has been trimmed, and no condition can prevent that.
  const head = await (ours && !exclusive
    ? headIfRooted(table, app, base, commit)
    : readHead(table, app));
  if (head.floor >= draft.version) {
    // It may be a stray, or it may be inside the snapshot. Deciding again could apply it twice.
    throw new Problem(
      'unavailable',
      'It is not known whether the change was stored. Repeat it, with the same Idempotency-Key.',
    );
  }
  if (!ours) return undefined;
  const ids = withIds(base.ids, [commit.id]);
  return { state: draft.build(), spent, head, ids, checkedAt: draft.now };
}

/** A put succeeds in a log that has lost its parent too. Such an orphan is never read. */
async function headIfRooted(
  table: Table,
  app: string,
  base: Confirmed,
  commit: Commit,
): Promise<Head> {
  const [own, head] = await Promise.all([
    commit.parent ? table.get<Commit>(commitKey(app, base.state.version)) : undefined,
    readHead(table, app),
  ]);
  if (isInLog(base, own, head) && head.version <= versionOf(commit)) return head;
  // A snapshot that is ahead with no commit of its own is a restore's, and hides ours.
  const leapt =
    head.version > versionOf(commit) && !(await table.get(commitKey(app, head.version)));
  // A trim may have come between the reads, which only a later head would show.
  const later = await readHead(table, app);
  if (isInLog(base, own, later) && !(leapt && later.floor < head.version)) return later;
  await table.delete(commit, where('id', '=', commit.id));
  throw lostVersion(app, base.state.version);
}

/** Frees a slot that a writer from before the store went back has filled, and died before it knew. */
async function clearOrphan(
  table: Table,
  app: string,
  base: Confirmed,
  orphan: Commit,
): Promise<void> {
  const head = await requireInLog(table, app, base);
  const { version } = base.state;
  // With its commit trimmed, `base` may itself be the orphan, unless the head names that commit.
  const proven =
    head.floor < version || (head.version === version && head.commit === base.ids.at(-1));
  if (proven) await table.delete(orphan, where('id', '=', orphan.id));
}

/** A put that timed out may still land, so the very same item is sent until the slot is filled. */
async function fillSlot(
  table: Table,
  clock: Clock,
  commit: Commit,
  deadline: number,
): Promise<Written> {
  for (let failures = 0; ; failures++) {
    try {
      const { written, sends } = await table.put(commit, NO_ITEM);
      return { written, sends: sends + failures };
    } catch (error) {
      if (failures + 1 === MAX_SENDS || clock.now() >= deadline) throw error;
      await jitter(clock, failures);
    }
  }
}

/**
 * Returns the latest state: from `known` and the commits since, or else from the snapshot. It
 * throws `WentBack` if the log has lost `known`.
 */
export async function catchUp(
  table: Table,
  clock: Clock,
  app: string,
  known?: Confirmed,
): Promise<Confirmed> {
  for (let loads = 0; loads < MAX_LOADS; loads++) {
    const checkedAt = clock.now();
    const base = known ?? (await fromSnapshot(table, app));
    if (!base) continue;

    const budget = known ? Math.max(LONG_TAIL_UNITS, 2 * known.head.units) : Infinity;
    const { own, tail, end } = await readTail(table, app, base, budget);
    // The head is read after the tail: only then does it show that no trim ran through it.
    const head = await readHead(table, app);
    if (known && !isInLog(known, own, head)) await requireInLog(table, app, known);
    const { version } = base.state;
    const id =
      (base.head.version === version && base.head.commit) || (head.floor < version && own?.id);
    const ids = known?.ids.length ? known.ids : id ? [id] : [];
    const rooted = untilOrphan(ids.at(-1), tail);
    // With its commit trimmed, `known` may itself be the orphan.
    const unsure = known && head.floor === version && rooted.length < tail.length;
    // A restore leaps ahead with a snapshot that no commit leads to.
    const overtaken = head.version > version + rooted.length;
    if (head.floor > version || end === 'long' || unsure || overtaken) known = undefined;
    else if (end === 'gap' || hasRegressed(base.head, head)) await jitter(clock, loads);
    else {
      const all = withIds(
        ids,
        rooted.map(({ id }) => id),
      );
      return { ...replay(base, rooted), head, ids: all, checkedAt };
    }
  }
  throw new Problem(
    'unavailable',
    `The stored state of ${app} could not be read whole. Try again.`,
  );
}

/** From a snapshot, the state is still a builder, which nothing else has seen. */
type Base = Pick<Confirmed, 'state' | 'spent' | 'head'>;

async function fromSnapshot(table: Table, app: string): Promise<Base | undefined> {
  const head = await readHead(table, app);
  const state = await readSnapshot(table, app, head);
  return state && { state, spent: head.spent, head };
}

interface Tail {
  /** What the slot of the state itself holds. */
  own?: Commit;
  tail: Stored<Commit>[];
  /** Why the tail may not be whole. */
  end?: 'gap' | 'long';
}

async function readTail(
  table: Table,
  app: string,
  { state, spent }: Base,
  budgetUnits: number,
): Promise<Tail> {
  const tail: Stored<Commit>[] = [];
  let [own, beyond]: (Commit | undefined)[] = [];
  const next = (): number => state.version + tail.length + 1;
  for await (const commit of commitsAfter(table, app, Math.max(0, state.version - 1))) {
    if (versionOf(commit) === state.version) own = commit;
    // A query is no snapshot, so it may show a version without the one before.
    else if (beyond || versionOf(commit) !== next()) {
      // Nothing is ever decided on an orphan, so commits that follow each other are real.
      if (!commit.parent || commit.parent === beyond?.id) return { own, tail, end: 'gap' };
      beyond = commit;
    }
    // An hour of a busy app's commits would not fit a function's memory.
    else if (commit.spent - spent > budgetUnits) return { own, tail, end: 'long' };
    else tail.push(commit);
  }
  const skipped = beyond && (await table.get(commitKey(app, next())));
  return { own, tail, end: skipped ? 'gap' : undefined };
}

/** The commits that descend from the one with this id. */
function untilOrphan(id: string | undefined, tail: Stored<Commit>[]): Stored<Commit>[] {
  const first = tail.findIndex((commit, index) => isOrphan(commit, tail[index - 1]?.id ?? id));
  return first < 0 ? tail : tail.slice(0, first);
}

function replay({ state, spent }: Base, tail: Stored<Commit>[]): Omit<Base, 'head'> {
  const last = tail.at(-1);
  if (!last && !(state instanceof Builder)) return { state, spent };
  // Writing over the snapshot's own records spares a cold start from holding two states.
  const builder = state instanceof Builder ? state : new Builder(state, state.version);
  for (const [index, { data, format }] of tail.entries()) {
    applyStored(builder, unpack<Contents>(data).changes, format, tail[index + 1]?.format);
  }
  return { state: builder.build(state.version + tail.length), spent: last?.spent ?? spent };
}
