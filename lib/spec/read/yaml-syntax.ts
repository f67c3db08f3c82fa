// Parses YAML or JSON into a syntax tree within limits, and explains syntax errors in plain words.
import {
  Composer,
  type CST,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  type YAMLError,
} from 'yaml';
import { byteLength, MAX_VALUES, TOO_DEEP, TOO_MANY_VALUES } from '../schema/bounds.ts';
import { MAX_FILE_BYTES, MAX_NESTING } from '../schema/limits.ts';
import { SpecError } from '../spec-error.ts';

export const LOOSE_TAG = 'YAML reads "!" as the start of a tag. Put the value in quotes.';

/** Recognises JSON by its start, for stdin or a file with a name such as `Yarnfile`. */
const JSON_START = /^(\s|\/\/[^\n]*\n)*\{(\s|\/\/[^\n]*\n)*"/;

/**
 * The most syntax errors that are kept. Only the first in the file is shown, but they are not found
 * quite in that order.
 */
const MAX_SYNTAX_ERRORS = 1000;

/**
 * The separators, of which a value has up to two. Counting them spares the seconds it takes to
 * compose too many values.
 */
const SEPARATORS = new Set(',:-?');
const MAX_SEPARATORS = 2 * MAX_VALUES;

type Report = (place: unknown, code: string, message: string, warning?: boolean) => void;

/**
 * Parses the one document in a file into a tree. It throws only the first syntax error, as later
 * ones follow from it.
 */
export function parseSyntax(
  input: string,
  fileName: string,
): { root: Node; isJson: boolean; lineAt(offset: number): number } {
  const refuse = (message: string, line?: number): never => {
    throw new SpecError([{ path: [], message, ...(line && { line }) }], fileName);
  };
  if (input.length > MAX_FILE_BYTES || byteLength(input) > MAX_FILE_BYTES) {
    refuse(`the file is larger than ${MAX_FILE_BYTES / 1024} KiB. Is it the right one?`);
  }
  // YAML counts a lone CR as a line break, but the library does not.
  let text = input.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const isJson = /\.json$/i.test(fileName) || JSON_START.test(text);
  // Editors allow these comments in JSON, where no string spans lines. YAML would take them as text.
  if (isJson) text = text.replace(/(?<=^|\n)[ \t]*\/\/[^\n]*/g, '');
  if (text.startsWith('```')) refuse('this is a Markdown fence. Remove it and the closing one.', 1);
  if (text.includes('\0')) {
    const line = text.slice(0, text.indexOf('\0')).split('\n').length;
    refuse('the file has a NUL character. Save it as plain UTF-8 text.', line);
  }

  const counter = new LineCounter();
  counter.addNewLine(0);
  const lineAt = (offset: number): number => counter.linePos(offset).line;
  // The parser is driven by hand, to stop at a depth that the composer, which recurses, can bear.
  const parser = new Parser(counter.addNewLine);
  const tokens: CST.Token[] = [];
  let separators = 0;
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > MAX_NESTING + 2) refuse(TOO_DEEP, lineAt(parser.offset));
    if (SEPARATORS.has(lexeme) && ++separators > MAX_SEPARATORS)
      refuse(TOO_MANY_VALUES, lineAt(parser.offset));
    if (tokens.at(-1)?.type === 'error') break;
  }
  tokens.push(...parser.end());

  const roots: Node[] = [];
  for (const document of thriftyComposer().compose(tokens, true, text.length)) {
    const [error] = document.errors.toSorted((a, b) => a.pos[0] - b.pos[0]);
    if (error) {
      const line = lineAt(Math.min(error.pos[0], text.trimEnd().length));
      refuse(explain(error, text.split('\n')[line - 1] ?? ''), line);
    }
    const root = document.contents;
    if (!root || (isScalar(root) && root.source === '')) continue;
    if (roots.push(root) > 1) {
      refuse(
        'a second document starts here. Give each app a file of its own.',
        lineAt(root.range[0]),
      );
    }
  }
  return {
    root: roots[0] ?? refuse('the file is empty. Is it the right one?'),
    isJson,
    lineAt,
  };
}

/**
 * Makes a composer that keeps a bounded number of errors. The library's own keeps an Error for each
 * stray character, and a file of them fills the heap.
 */
function thriftyComposer(): Composer {
  // Its check for duplicate keys takes quadratic time, and does not name the key.
  const composer = new Composer({ uniqueKeys: false });
  const hooks = composer as unknown as { onError: Report };
  const { onError } = hooks;
  let errors = 0;
  hooks.onError = (place, code, message, warning) => {
    if (!warning && ++errors <= MAX_SYNTAX_ERRORS) onError(place, code, message);
  };
  return composer;
}

function explain({ code, message }: YAMLError, line: string): string {
  if (code === 'TAB_AS_INDENT' || /^ *\t\s*[\w-]/.test(line)) {
    return 'YAML does not allow tabs in indentation. Use spaces.';
  }
  if (code === 'TAG_RESOLVE_FAILED') return LOOSE_TAG;
  // Some of the library's messages end with a piece of the file, which may be a secret.
  const what = message.replace(/((?<=\w): |(?<=escape sequence) ).*/s, '');
  return `syntax error: ${what.slice(0, 200).replace(/\s+/g, ' ')}. ${fixFor(code, line)}`;
}

function fixFor(code: YAMLError['code'], line: string): string {
  if (/^\s*\/[/*]/.test(line)) return 'Remove the comment, or start it with #.';
  if (line.includes('\u00a0')) return 'Replace the no-break spaces in this line with plain ones.';
  if (code === 'BAD_DQ_ESCAPE') return 'Double the backslash, or use single quotes.';
  if (line.includes('${')) return 'Put the value that has ${...} in quotes.';
  if (code === 'BLOCK_AS_IMPLICIT_KEY') {
    return 'Check the indentation here and on the next line, and put a value that has ": " in quotes.';
  }
  return 'Check the indentation, quotes, commas and brackets here and just above.';
}
