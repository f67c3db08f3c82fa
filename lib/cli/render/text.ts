// Makes text safe for a terminal, and measures, cuts and wraps it.
/* eslint-disable no-control-regex -- control characters are this file's subject */
import stringWidth from 'string-width';

/** Terminal escapes: strings such as window titles, sequences such as colours, and short ones. */
const ESCAPES =
  /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]/g;

/** Control characters, and the marks that reverse the direction of text and so can disguise it. */
const CONTROLS = /[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const COLOUR = /(\x1b\[\d+m)/;

/**
 * Removes all that a terminal would obey, except line breaks. Any text from a server or a container
 * must pass through this.
 */
export function printable(text: string): string {
  return text
    .replace(ESCAPES, '')
    .replace(/\r\n?/g, '\n')
    .replaceAll('\t', '  ')
    .replace(CONTROLS, '');
}

/** Returns the printable lines of a text, without the blank ones. */
export function linesOf(text: string): string[] {
  return printable(text)
    .split('\n')
    .map((line) => line.trimEnd())
    .filter(Boolean);
}

/** Returns how many columns a line takes on a terminal. */
export function widthOf(line: string): number {
  const bare = line.replace(ESCAPES, '');
  // Measuring properly takes microseconds a character, and nearly all our text is ASCII.
  return /^[ -~]*$/.test(bare) ? bare.length : stringWidth(bare);
}

/** Cuts a line to a width. Its colour codes all stay, so none is left switched on. */
export function clip(line: string, width: number): string {
  if (widthOf(line) <= width) return line;
  let room = width - 1;
  const clipPart = (part: string): string => {
    let kept = '';
    for (const char of part) {
      if (room < 0) break;
      room -= widthOf(char);
      kept += room < 0 ? '…' : char;
    }
    return kept;
  };
  return line
    .split(COLOUR)
    .map((part) => (COLOUR.test(part) ? part : clipPart(part)))
    .join('');
}

/** Breaks uncoloured text at spaces. A word longer than the width is left whole. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const last = lines.at(-1);
    if (last === undefined || widthOf(`${last} ${word}`) > width) lines.push(word);
    else lines[lines.length - 1] = `${last} ${word}`;
  }
  return lines;
}

/** Writes a count with its noun: `1 app`, `2 apps`. */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Lists the first `most` names and counts the rest: `a, b and 3 more`. */
export function firstFew(names: string[], most: number, separator = ', '): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).join(separator) + more;
}
