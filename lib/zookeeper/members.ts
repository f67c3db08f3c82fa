// Reads who is in a run's groups. Each child of `groups` is a mark whose name says everything, so
// one listing is a consistent picture.
import { GROUP_NAME, type GroupCounts } from '../protocol/registry.ts';
import { PROCESS_NAME } from './layout.ts';

/**
 * The kinds of mark. `live` is ephemeral, so `joined` alone means a crash. Of the marks that one
 * attempt has made, the last in this list counts.
 */
const MARKS = ['joined', 'left', 'live'] as const;

/** What one child of `groups` says of one attempt of a member. */
export interface Mark {
  group: string;
  member: string;
  attempt: number;
  mark: (typeof MARKS)[number];
}

/** Returns the name of a mark's node. */
export const markName = ({ group, member, attempt, mark }: Mark): string =>
  `${group}@${member}@${attempt}@${mark}`;

/** Reads a node's name as a mark. Returns undefined if it is not one. */
export function readMark(child: string): Mark | undefined {
  const [group = '', member = '', attempt = '', last, extra] = child.split('@');
  const mark = MARKS.find((each) => each === last);
  const named = GROUP_NAME.test(group) && PROCESS_NAME.test(member);
  if (!named || !/^[1-9]\d{0,8}$/.test(attempt) || !mark || extra !== undefined) return undefined;
  return { group, member, attempt: Number(attempt), mark };
}

const keyOf = ({ group, member }: Mark): string => `${group}@${member}`;

const outranks = (a: Mark, b: Mark): boolean =>
  (a.attempt - b.attempt || MARKS.indexOf(a.mark) - MARKS.indexOf(b.mark)) > 0;

/**
 * Keeps the mark that counts for each member. It remembers members that are no longer listed, as
 * one that has gone cannot mark itself again after ZooKeeper has lost its data.
 */
export class Members {
  readonly #known = new Map<string, Mark>();

  /** Takes a whole listing, and returns the remembered marks that are missing from it. */
  update(marks: Mark[]): Mark[] {
    const listed = new Map<string, Mark>();
    for (const mark of marks) {
      const other = listed.get(keyOf(mark));
      if (!other || outranks(mark, other)) listed.set(keyOf(mark), mark);
    }
    const missing = [];
    for (const [key, known] of this.#known) {
      if ((listed.get(key)?.attempt ?? 0) >= known.attempt) continue;
      const lasting: Mark = known.mark === 'live' ? { ...known, mark: 'joined' } : known;
      listed.set(key, lasting);
      missing.push(lasting);
    }
    for (const [key, mark] of listed) this.#known.set(key, mark);
    return missing;
  }

  /** Whether a later attempt of the member is known. */
  isSuperseded(mark: Mark): boolean {
    return mark.attempt < (this.#known.get(keyOf(mark))?.attempt ?? 0);
  }

  all(): Mark[] {
    return [...this.#known.values()];
  }

  counts(): Map<string, GroupCounts> {
    const groups = new Map<string, GroupCounts>();
    for (const { group, mark } of this.#known.values()) {
      const counts = groups.get(group) ?? { live: 0, finished: 0, crashed: 0 };
      counts[({ live: 'live', left: 'finished', joined: 'crashed' } as const)[mark]]++;
      groups.set(group, counts);
    }
    return groups;
  }
}
