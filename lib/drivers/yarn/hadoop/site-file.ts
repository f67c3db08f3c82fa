// Reads one of Hadoop's *-site.xml files, and those that it includes.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DOMParser, ParseError, type Element } from '@xmldom/xmldom';

/** Matches a URL of any scheme but `file`, or of a file on a named host. */
const REMOTE_URL = /^(?!file:)[a-z][\w+.-]+:|^file:\/\/(?!(?:localhost)?\/)/i;

/**
 * The deepest that elements may nest, through all includes. No real file comes near, and no stack
 * runs out.
 */
const MAX_NESTING = 100;
/** Without this limit, a few files that each include the next one twice would be read for ever. */
const MAX_INCLUDES = 200;

/** One setting. A `final` one cannot be changed by those that follow. */
export interface Property {
  name: string;
  /** An empty value counts as none, and leaves an earlier one in force. */
  value: string | undefined;
  final: boolean;
}

/** Returns a file's properties, in the order in which they apply. */
export function readSiteFile(file: string): Property[] {
  return read(file, [], 0, { includes: 0 });
}

function read(
  file: string,
  includers: string[],
  depth: number,
  count: { includes: number },
): Property[] {
  const root = parse(file);
  const chain = [...includers, realpathSync(file)];
  // An included file may be a lone property.
  if (includers.length === 0 && root.localName !== 'configuration') {
    throw new Error(`${file} is not a Hadoop configuration: it starts with <${root.tagName}>.`);
  }

  // Hadoop goes by local names, at any depth.
  const visit = (element: Element, level: number): Property[] => {
    if (level > MAX_NESTING) {
      throw new Error(
        `${file}, line ${element.lineNumber}: nested over ${MAX_NESTING} levels deep.`,
      );
    }
    if (element.localName === 'property') return readProperty(element);
    const included = element.localName === 'include' ? include(element, level) : [];
    // Hadoop also applies what a fallback holds when the include is there, and so do we.
    return [...included, ...[...element.children].flatMap((each) => visit(each, level + 1))];
  };
  const include = (element: Element, level: number): Property[] => {
    const href = element.getAttribute('href') ?? '';
    const refuse = (why: string): Error =>
      new Error(`${file}, line ${element.lineNumber}: cannot include "${href}": ${why}.`);
    if (REMOTE_URL.test(href)) throw refuse('only local files are read');
    const target = /^file:/i.test(href) ? pathOf(href) : resolve(dirname(file), href);
    if (!target) throw refuse("it is not a file's URL");
    if (!href || !existsSync(target)) {
      if (child(element, 'fallback')) return [];
      throw refuse('there is no such file, and no fallback');
    }
    if (chain.includes(realpathSync(target))) throw refuse('it would include itself');
    if (++count.includes > MAX_INCLUDES) throw refuse(`there are over ${MAX_INCLUDES} includes`);
    return read(target, chain, level + 1, count);
  };
  return visit(root, depth);
}

function pathOf(url: string): string | undefined {
  try {
    return fileURLToPath(url);
  } catch {
    return undefined;
  }
}

function readProperty(element: Element): Property[] {
  const field = (name: string): string | undefined =>
    child(element, name)?.textContent || element.getAttribute(name) || undefined;
  const name = field('name')?.trim();
  return name ? [{ name, value: field('value'), final: field('final') === 'true' }] : [];
}

function child(element: Element, name: string): Element | undefined {
  return [...element.children].findLast(({ localName }) => localName === name);
}

/**
 * Returns a file's root element. The parser resolves no entities but XML's own, so a file cannot
 * make it fetch anything.
 */
function parse(file: string): Element {
  let complaint: string | undefined;
  const parser = new DOMParser({
    // The parser would carry on after much that Hadoop refuses, and guess.
    onError: (_level, message) => {
      // An end tag after the root's makes it trip, and report its own TypeError.
      complaint ??= /^element parse error: \w+Error/.test(message)
        ? 'a tag is out of place'
        : message;
      throw new Error(message);
    },
  });
  try {
    return parser.parseFromString(decode(readFileSync(file)), 'text/xml').documentElement!;
  } catch (error) {
    if (!(error instanceof ParseError)) {
      throw new Error(`Cannot read ${file}: ${(error as Error).message}`);
    }
    const line = Math.max(error.locator?.lineNumber ?? 1, 1);
    throw new Error(`${file}, line ${line}: not well-formed XML: ${complaint ?? error.message}`);
  }
}

/** Decodes a file by the encoding that its first bytes name, as the parser takes only text. */
function decode(bytes: Buffer): string {
  const head = bytes.toString('latin1', 0, 200);
  const marked = { '\xff\xfe': 'utf-16le', '\xfe\xff': 'utf-16be' }[head.slice(0, 2)];
  const declared = /^<\?xml[^>]*encoding\s*=\s*["']([\w-]+)/.exec(head)?.[1];
  return new TextDecoder(marked ?? declared, { fatal: true }).decode(bytes);
}
