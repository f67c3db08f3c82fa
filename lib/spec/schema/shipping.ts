// The keys that say what a container is given: `files` and `secrets`.
import { z } from 'zod';
import {
  base64,
  bytesOf,
  checksumOf,
  fileText,
  isUrl,
  origin,
  pathOf,
  urlFault,
} from '../read/file-content.ts';
import { fileNameFault, tidyName, WHOLE_FOLDER } from '../read/file-names.ts';
import type { FileSpec } from '../spec.ts';
import type { SpecIssue } from '../spec-error.ts';
import { quote } from '../wording.ts';
import { isMap, named, section } from './collections.ts';
import { MAX_FILES, MAX_NAME_LENGTH } from './limits.ts';
import { flag, typed, value, word } from './values.ts';

const SOURCES = ['from', 'text', 'base64'] as const;

const SECRET_NAME = /^\w[\w.-]*$/;

const LOCAL =
  'is a local path, which only the `herdwick` command reads. Use that, or give a URL, "text" or "base64".';

/**
 * Matches text that is plainly a path or a URL, and so may stand for `{ from }`. Other text after a
 * file's name could as well be its content.
 */
const PLAINLY_A_PLACE = /^((\.{1,2}|~)\/.*|(\/|[a-z][a-z\d+.-]+:\/\/)\S*|\.)$/i;

const fields = section({
  from: origin.optional().describe('A URL. The CLI also takes a local path'),
  text: fileText.optional(),
  base64: base64.optional(),
  sha256: word(/^[\dA-Fa-f]{64}$/, 255, 'be 64 hexadecimal digits')
    .transform((digest) => digest.toLowerCase())
    .optional(),
  unpack: flag.optional().describe('A zip, tar or tar.gz, which becomes a folder of this name'),
  template: flag.optional().describe("${NAME} is replaced by the container's variable"),
  executable: flag.optional(),
}).meta({ type: ['object', 'string'] });

/** A file as a user may write it, with a `from` that may be local. */
export const writtenFile: z.ZodType<FileSpec> = z
  .preprocess((input, context) => {
    if (isMap(input)) return input;
    if (typeof input === 'string' && PLAINLY_A_PLACE.test(input)) return { from: input };
    context.addIssue('must say what the file holds, as in { from: ./server.js } or { text: hi }.');
    return input;
  }, fields)
  .superRefine(
    (file, context) => {
      const fault = mismatchIn(file);
      if (fault) context.addIssue({ code: 'custom', ...fault });
    },
    { when: ({ issues }) => issues.length === 0 },
  );

function mismatchIn(file: FileSpec): SpecIssue | undefined {
  const at = (key: string, message: string): SpecIssue => ({ path: [key], message });
  const given = SOURCES.filter((key) => file[key] !== undefined);
  if (given.length === 0) {
    return { path: [], message: 'has no content. Add "from", "text" or "base64".' };
  }
  if (given.length > 1) {
    return { path: [], message: `has ${given.map(quote).join(' and ')}. Keep one of them.` };
  }
  if (file.unpack && file.template) {
    return at('template', 'an archive cannot be a template. List its templates beside it.');
  }
  if (file.unpack && file.executable) {
    return at('executable', 'an archive holds the modes of its own files. Remove this.');
  }
  if (file.unpack && file.text !== undefined) {
    return at('unpack', 'text is not an archive. Give one with "from" or "base64".');
  }
  const bytes = file.sha256 && bytesOf(file);
  const actual = bytes && checksumOf(bytes);
  if (!actual || actual === file.sha256) return undefined;
  return at('sha256', `does not match the content, which has ${actual}. Correct one of them.`);
}

/**
 * A file as a spec stores it. A server never reads its own disk, so by now the CLI must have read
 * what is local.
 */
const file = writtenFile.transform((given, context): FileSpec => {
  if (given.from !== undefined && !isUrl(given.from)) {
    context.addIssue({ code: 'custom', path: ['from'], message: LOCAL, continue: true });
  }
  // `template: false` says nothing, and so must not restart a role.
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== false));
});

/** Turns a list of paths and URLs, or a single one, into the map that it is short for. */
export function asFileMap(
  input: unknown,
  report: (issue: SpecIssue) => void,
): Record<string, unknown> {
  if (isMap(input)) return input;
  const entries = new Map<string, FileSpec>();
  for (const [index, item] of (Array.isArray(input) ? input : [input]).entries()) {
    const refuse = (message: string): void =>
      report({ path: Array.isArray(input) ? [index] : [], message });
    const from = typeof item === 'string' ? item.trim() : '';
    const fault = isUrl(from) && urlFault(from);
    const name = from && !fault && nameAfter(from);
    if (fault) refuse(fault);
    else if (!name) refuse('names no file. Use a map, as in { server.js: { from: ./server.js } }.');
    else if (entries.has(name)) refuse(`is a second ${quote(name)}. Use a map, to name each file.`);
    else entries.set(name, { from });
  }
  return Object.fromEntries(entries);
}

/**
 * Derives a file's name from its `from`. A path below the spec's folder is kept, so that a command
 * finds the file where it does here.
 */
function nameAfter(from: string): string | undefined {
  if (isUrl(from)) return pathOf(new URL(from)).split('/').at(-1);
  return tidyName(from.replace(/^(~?\/|\.\.\/)(.*\/)?(?=.)/, ''));
}

/** Returns the message for more than `MAX_FILES` files, which the reader of local files shares. */
export function tooManyFiles(count: number): string {
  return `has ${count} files, and at most ${MAX_FILES} are allowed. Put them in an archive, with "unpack: true".`;
}

const fileMap = named(fileNameFault, file, '{ server.js: { from: ./server.js } }')
  .meta({ type: ['object', 'array', 'string'], maxProperties: MAX_FILES })
  .transform((given, context) => {
    const refuse = (path: string[], message: string): void =>
      context.addIssue({ code: 'custom', path, message });
    const tidied = new Map<string, FileSpec>();
    for (const [written, file] of Object.entries(given)) {
      const name = tidyName(written);
      if (!file.unpack && (name === WHOLE_FOLDER || written.endsWith('/'))) {
        refuse(
          [written],
          'names a folder. Add a name for the file, or "unpack: true" for an archive.',
        );
      } else if (tidied.has(name)) refuse([written], `is a second ${quote(name)}. Keep one.`);
      tidied.set(name, file);
    }
    if (tidied.size > MAX_FILES) refuse([], tooManyFiles(tidied.size));
    return Object.fromEntries(tidied);
  });

export const files: z.ZodType<Record<string, FileSpec>> = z.preprocess(
  (input, context) => asFileMap(input, (issue) => context.addIssue({ code: 'custom', ...issue })),
  fileMap,
);

/**
 * The schema of a secret's name. What is refused is not quoted, as it may be the secret's value in
 * place of its name.
 */
export const secretName = value(
  { type: 'string', pattern: SECRET_NAME.source, maxLength: MAX_NAME_LENGTH },
  (input, refuse) =>
    isSecretName(typed(input))
      ? typed(input)
      : refuse(
          `must be a secret's name, not its value: up to ${MAX_NAME_LENGTH} letters, digits, _ . and -.`,
        ),
);

/** Whether a spec may name a secret so. Such a name has no slash, and cannot start with a dot. */
export function isSecretName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && SECRET_NAME.test(name);
}
