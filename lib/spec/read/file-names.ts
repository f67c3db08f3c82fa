// Checks and normalises the names of the files in a container's folder.
import { byteLength } from '../schema/bounds.ts';
import { MAX_PATH_BYTES, MAX_PATH_PART_BYTES } from '../schema/limits.ts';

/** The name of the folder itself, which only an archive may have. */
export const WHOLE_FOLDER = '.';

const INSIDE = "Give a path inside the container's folder, such as conf/app.xml.";

/** Normalises a file's name, so that `./a` overrides `a` and drivers see no `.` or `//`. */
export function tidyName(name: string): string {
  const parts = name.split('/').filter((part) => part !== '' && part !== '.');
  return parts.join('/') || WHOLE_FOLDER;
}

/** Returns why a name cannot be a path inside a container's folder, or undefined if it can. */
export function fileNameFault(name: string): string | undefined {
  if (name.trim() === '') return `a file's name may not be empty. ${INSIDE}`;
  if (name.includes('://')) return `a file's name may not be a URL. Put that in "from".`;
  if (name.includes('\\')) return "a file's name may not have a backslash. Put / between folders.";
  if (/^(~|[a-z]:)?\//i.test(name)) return `a file's name may not be absolute. ${INSIDE}`;
  if (/[\p{Cc}\p{Surrogate}]/u.test(name)) {
    return "a file's name may not have a control character. Remove it.";
  }
  const parts = name.split('/');
  if (parts.includes('..')) return `a file's name may not have "..". ${INSIDE}`;
  if (tidyName(name) === '__proto__') return 'JavaScript reserves this name. Choose another.';
  const tooLong = parts.some((part) => byteLength(part) > MAX_PATH_PART_BYTES);
  if (!tooLong && byteLength(name) <= MAX_PATH_BYTES) return undefined;
  return `a file's name may have ${MAX_PATH_BYTES} bytes, and ${MAX_PATH_PART_BYTES} between slashes. Shorten it.`;
}

/** Lists the folders above a file: `a/b/c` gives `a` and `a/b`. */
export function foldersOf(name: string): string[] {
  return [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));
}
