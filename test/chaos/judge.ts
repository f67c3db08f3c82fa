// What the journal shows to have gone wrong. Herdwick's own account plays no part.
import type { Entry, Worker } from './journal.ts';

/**
 * The environment for a role that is flexed. It makes the index an identity, so that a shrink removes
 * the highest, as the judge expects. Otherwise one that a fault has just taken down would go first.
 */
export const SHRINKS_FROM_THE_TOP = { INDEX: '$HERDWICK_INDEX' };

const idOf = ({ pid, start }: Worker) => `${pid}@${start}`;

/** `isRunning` is asked after `entries` were read. */
export function violationsIn(entries: Entry[], isRunning: (worker: Worker) => boolean): string[] {
  const doubles = entries
    .filter(({ type }) => type === 'doubled')
    .map(({ instance, pid }) => `${instance} had two live processes when ${pid} started.`);
  return [...doubles, ...needlessEndings(entries, isRunning)];
}

/**
 * A process may end only if the harness killed it, or a flex removed its instance. A removal
 * excuses one ending. It may come before the process starts, whose launch can be under way, but
 * not before its predecessor did.
 */
function needlessEndings(entries: Entry[], isRunning): string[] {
  const removals = removalsIn(entries);
  return livesIn(entries).flatMap(({ worker, predecessorAt, endedAt, killed }) => {
    if (endedAt === undefined && (killed || isRunning(worker))) return [];
    const excuse = removals.findIndex(
      ({ instance, sentAt, acknowledgedAt }) =>
        instance === worker.instance &&
        sentAt < (endedAt ?? Infinity) &&
        acknowledgedAt > predecessorAt,
    );
    if (excuse >= 0) removals.splice(excuse, 1);
    return excuse >= 0 ? [] : `${worker.instance} was healthy, yet ${worker.pid} was ended.`;
  });
}

/** `endedAt` is missing for a process that lives, or that ended with no SIGTERM. */
function livesIn(entries: Entry[]) {
  const lives = new Map();
  const lastStart = new Map<string, number>();
  entries.forEach((entry, at) => {
    if (entry.type === 'started') {
      lives.set(idOf(entry), { worker: entry, predecessorAt: lastStart.get(entry.instance) ?? -1 });
      lastStart.set(entry.instance, at);
    }
    const life = 'pid' in entry && lives.get(idOf(entry));
    if (life && entry.type === 'killed') life.killed = true;
    if (life && entry.type === 'told-to-stop') life.endedAt ??= at;
  });
  return [...lives.values()];
}

/** Each took effect somewhere between its two positions. */
function removalsIn(entries: Entry[]) {
  return entries.flatMap((entry, sentAt) => {
    if (entry.type !== 'flex-sent' || entry.to >= entry.from) return [];
    const next = entries.findIndex(({ type }, at) => at > sentAt && type === 'flex-acknowledged');
    return Array.from({ length: entry.from - entry.to }, (_, offset) => ({
      instance: `${entry.role}-${entry.to + offset}`,
      sentAt,
      acknowledgedAt: next < 0 ? Infinity : next,
    }));
  });
}
