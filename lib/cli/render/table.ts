// Renders rows as aligned columns.
import type { Colours } from './display.ts';
import { widthOf } from './text.ts';

/**
 * The cell of a row, by column title. An undefined cell shows as a dash, and a column with no other
 * cells is left out.
 */
export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

/** Returns the titles and a line for each row, or no lines if there are no rows. */
export function table<Row>(rows: Row[], columns: Columns<Row>, colours: Colours): string[] {
  if (rows.length === 0) return [];
  const padded = Object.entries(columns).flatMap(([title, cellOf]) => {
    const values = rows.map(cellOf);
    if (values.every((value) => value === undefined)) return [];
    const cells = [colours.dim(title), ...values.map((value) => String(value ?? '-'))];
    const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0);
    return [cells.map((cell) => cell + ' '.repeat(width - widthOf(cell)))];
  });
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    padded
      .map((cells) => cells[line])
      .join('  ')
      .trimEnd(),
  );
}
