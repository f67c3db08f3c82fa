// A small diff of two texts, for the files in a plan.
import type { Display } from './display.ts';
import { clip, plural, printable } from './text.ts';

/** How much is shown of one file, so that a plan stays a summary. */
const MAX_SHOWN_LINES = 20;
const MAX_SHOWN_COLUMNS = 100;

/** How far to search for the end of an edit. Two unrelated texts would otherwise take long. */
const MAX_EDIT_LINES = 200;

interface Change {
  sign: '-' | '+';
  /** The line's number, from 1, in the text that has it. */
  number: number;
  line: string;
}

/** Returns the lines that one text has and the other lacks, each with its number. */
export function renderLineChanges(from: string, to: string, { colours }: Display): string[] {
  const changes = [...changesBetween(from.split('\n'), to.split('\n'))];
  const lines = changes.slice(0, MAX_SHOWN_LINES).map(({ sign, number, line }) => {
    // Otherwise a change of line endings would look like no change.
    const shown = clip(printable(line.replaceAll('\r', '\\r')), MAX_SHOWN_COLUMNS);
    return (sign === '-' ? colours.red : colours.green)(`${sign} ${number}: ${shown}`);
  });
  const more = changes.length - lines.length;
  return more > 0 ? [...lines, `... and ${plural(more, 'more line')}`] : lines;
}

/**
 * Walks both texts, and at each difference takes the smallest edit after which lines match again.
 */
function* changesBetween(before: string[], after: string[]): Generator<Change> {
  let [old, next] = [0, 0];
  const editHere = (): [removed: number, added: number] => {
    for (let size = 0; size <= MAX_EDIT_LINES; size++) {
      for (let removed = 0; removed <= size; removed++) {
        // Past both ends, the two are equal too.
        if (before[old + removed] === after[next + size - removed])
          return [removed, size - removed];
      }
    }
    return [MAX_EDIT_LINES / 2, MAX_EDIT_LINES / 2];
  };
  while (old < before.length || next < after.length) {
    const [removed, added] = editHere();
    for (const line of before.slice(old, old + removed)) yield { sign: '-', number: ++old, line };
    for (const line of after.slice(next, next + added)) yield { sign: '+', number: ++next, line };
    if (removed + added === 0) [old, next] = [old + 1, next + 1];
  }
}
