// A commit as it is stored, and a state that has been read from commits.
import { State } from '../../state/index.ts';
import type { Key } from '../item.ts';
import type { Head } from './head.ts';

/** A state that the log is known to hold. */
export interface Confirmed {
  state: State;
  /** The write units of all commits up to it. */
  spent: number;
  head: Head;
  /** The ids of its commit and of those just before, oldest first. There may be none if it is trimmed. */
  ids: string[];
  /** When it was last known to be the latest. */
  checkedAt: number;
}

/** One version of an app, as the item in its slot of the log. */
export interface Commit extends Key {
  /** Tells our own put from another writer's when a reply has been lost. */
  id: string;
  /** The id of the commit that it was decided on. Format 1 has none. */
  parent?: string;
  at: number;
  spent: number;
  data: Uint8Array;
}
