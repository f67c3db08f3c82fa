// Reads the files and folders that a spec names on this machine.
import { isUtf8 } from 'node:buffer';
import { lstatSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { BY_URL } from '../spec/checks/shipping-relations.ts';
import type { Local, LocalFile, ReadLocal } from '../spec/read/local-files.ts';
import { MAX_FILES, MAX_SPEC_BYTES } from '../spec/schema/limits.ts';

/** Bounds the walk. Empty folders count toward no other limit, and links can multiply them. */
const MAX_FOLDERS = 4 * MAX_FILES;

/**
 * Names that are skipped in a folder. Tools rewrite them, and each change would restart the role.
 */
const LEFT_OUT = /^(\.git|__pycache__|\.DS_Store|\.#.+|\..+\.sw[op])$/;

const AS_ARCHIVE =
  'Put an archive of it on a server, and give its URL as "from", with its "sha256" and "unpack: true".';

const LIMIT = `a spec may have ${MAX_SPEC_BYTES / 1024} KiB with its files.`;

const LOOP = 'is a link that leads back to itself. Remove the link.';

const MISSING = "does not exist. Correct the path, which starts from the spec's folder.";

const READ_ERRORS: Record<string, string> = {
  ENOTDIR: MISSING,
  EACCES: 'cannot be read: permission denied.',
  ELOOP: LOOP,
};

/** Returns a reader of files and folders, for which relative paths start from `base`. */
export function localReader(base: string): ReadLocal {
  return (from): Local => {
    const path = locate(from, base);
    try {
      const stats = statSync(path);
      return stats.isDirectory() ? { folder: readFolder(path) } : { file: readOne(path, stats) };
    } catch (error) {
      const { code = '', message, path: where = path } = error as NodeJS.ErrnoException;
      if (code === 'ENOENT') return { fault: `${where} ${whyMissing(where, from)}` };
      return { fault: READ_ERRORS[code] ? `${where} ${READ_ERRORS[code]}` : message };
    }
  };
}

function locate(from: string, base: string): string {
  if (from.startsWith('~/')) return join(homedir(), from.slice(2));
  return isAbsolute(from) ? from : join(base, from);
}

function whyMissing(path: string, from: string): string {
  if (lstatSync(path, { throwIfNoEntry: false })) return 'is a link to nothing. Mend or remove it.';
  if (from.includes('\\')) return 'does not exist. Put / between folders.';
  if (/[*?$]/.test(from)) {
    return 'does not exist. Patterns and variables are not expanded: name a file or a folder.';
  }
  return MISSING;
}

function readOne(path: string, stats: Stats): LocalFile {
  // Reading a pipe or a device might never end.
  if (!stats.isFile()) throw new Error(`${path} is not a plain file. Save its content in one.`);
  if (stats.size > MAX_SPEC_BYTES) {
    const size = `${Math.ceil(stats.size / 1024).toLocaleString('en')} KiB`;
    throw new Error(`${path} is ${size}, and ${LIMIT} ${BY_URL}`);
  }
  const bytes = readFileSync(path);
  return {
    base64: bytes.toString('base64'),
    ...(isUtf8(bytes) && !bytes.includes(0) && { text: bytes.toString() }),
    executable: (stats.mode & 0o100) !== 0,
  };
}

/** Reads all files below a folder. Links are followed, as their targets are not in a container. */
function readFolder(root: string): Map<string, LocalFile> {
  const files = new Map<string, LocalFile>();
  let [bytes, folders] = [0, 0];
  const refuse = (why: string): never => {
    throw new Error(`${root} ${why} ${AS_ARCHIVE}`);
  };
  const walk = (parts: string[], above: string[]): void => {
    const folder = join(root, ...parts);
    const real = realpathSync(folder);
    if (above.includes(real)) throw new Error(`${folder} ${LOOP}`);
    if (++folders > MAX_FOLDERS) refuse(`holds over ${MAX_FOLDERS} folders.`);
    for (const name of readdirSync(folder).sort()) {
      if (LEFT_OUT.test(name)) continue;
      const path = join(folder, name);
      const stats = statSync(path);
      if (stats.isDirectory()) walk([...parts, name], [...above, real]);
      else if (files.size === MAX_FILES) refuse(`holds more than the limit of ${MAX_FILES} files.`);
      else {
        files.set([...parts, name].join('/'), readOne(path, stats));
        bytes += stats.size;
        if (bytes > MAX_SPEC_BYTES) refuse(`holds too much: ${LIMIT}`);
      }
    }
  };
  walk([], []);
  return files;
}
