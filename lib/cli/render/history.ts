// Renders the entries of an app's history.
import type { HistoryEntry } from '../../protocol/api.ts';
import type { Display } from './display.ts';
import { linesOf, printable } from './text.ts';
import { clock, day } from './time.ts';

/** Returns an entry's time and first line, with any other lines indented below. */
export function renderEntry(
  entry: HistoryEntry,
  display: Display,
  { dated = false } = {},
): string[] {
  const { dim } = display.colours;
  const time = dated ? `${day(entry.at)} ${clock(entry.at)}` : clock(entry.at);
  const { instance, text, by } = entry;
  const [first = '', ...rest] = linesOf(
    instance && !text.includes(instance) ? `${instance}: ${text}` : text,
  );
  const indent = ' '.repeat(time.length);
  const who = by ? dim(`  by ${printable(by)}`) : '';
  return [`${dim(time)}  ${first}${who}`, ...rest.map((line) => `${indent}  ${dim('|')} ${line}`)];
}
