// Which of a primary's transactions are known to be on its synchronous standby. A commit whose wait
// for the standby was cancelled, or cut short by a restart, is visible although only the primary has
// it. The log is replicated in order, so a write that the standby has acknowledged vouches for every
// transaction that had ended before it.

/** PostgreSQL's `pg_snapshot`: the transactions below `next` had ended, but for those in `open`. */
export interface Snapshot {
  next: number;
  open: number[];
}

/** Reads a snapshot in PostgreSQL's text form, `xmin:xmax:open,open`. */
export function parseSnapshot(text: string): Snapshot {
  const [, next, open] = text.split(':');
  return { next: Number(next), open: open ? open.split(',').map(Number) : [] };
}

const hasEnded = ({ next, open }: Snapshot, id: number): boolean => id < next && !open.includes(id);

/** The set of a primary's transactions that an acknowledged write has vouched for. */
export class Replicated {
  #known: Snapshot = { next: 0, open: [] };

  /** Notes an acknowledged write, by its transaction's id and the snapshot that it began with. */
  add(id: number, saw: Snapshot): void {
    const known = this.#known;
    const open = new Set([...known.open, ...saw.open]);
    for (let other = Math.max(known.next, saw.next); other < id; other++) open.add(other);
    this.#known = {
      next: Math.max(known.next, saw.next, id + 1),
      open: [...open].filter(
        (each) => each !== id && !hasEnded(known, each) && !hasEnded(saw, each),
      ),
    };
  }

  /** Whether the standby has all that a read with this snapshot could see. */
  covers(read: Snapshot): boolean {
    const { next, open } = this.#known;
    return read.next <= next && !open.some((id) => hasEnded(read, id));
  }
}
