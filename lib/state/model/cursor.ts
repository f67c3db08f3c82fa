// The cursor that an RM sends with each call, to say which commands it has had.
import { versionOfCommand } from './indexes.ts';

/** How far through the commands an RM has been. */
export interface Cursor {
  /** It needs no cancel of this version or older: it has had them, or a reset in their place. */
  base: number;
  /** Between pages, the order of the last command sent. Otherwise it has all up to `base`. */
  after?: string;
}

/** Returns the cursor as the text that an RM is given. */
export function formatCursor({ base, after }: Cursor): string {
  return after === undefined ? String(base) : `${base}.${after}`;
}

/** Reads a cursor from an RM. Text that is missing or malformed gives `undefined`. */
export function parseCursor(text: string | null | undefined): Cursor | undefined {
  const [, base, after] = /^(\d{1,15})(?:\.(\d{16}.*))?$/.exec(text ?? '') ?? [];
  return base === undefined ? undefined : { base: Number(base), after };
}

/** Returns the last version of which the RM has had every command. */
export function coveredBy(cursor: Cursor | undefined): number {
  if (!cursor) return 0;
  return cursor.after === undefined ? cursor.base : versionOfCommand(cursor.after) - 1;
}
