/** Reads the files and folders that a spec names on this machine. */
import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { MAX_FILES, MAX_SPEC_BYTES } from '../spec/limits.ts';
import type { Local, LocalFile, ReadLocal } from '../spec/local-files.ts';
import { BY_URL } from '../spec/shipping-relations.ts';

/** Empty folders count toward no other limit, and links can multiply them. */
const MAX_FOLDERS = 4 * MAX_FILES;

/** Tools change these by themselves, and each change would restart the role. */
const LEFT_OUT = ['.git', '__pycache__', '.DS_Store'];

const AS_ARCHIVE =
  'Put an archive of it on a server, and give its URL as "from", with its "sha256" and "unpack: true".';

const LIMIT = `a spec may have ${MAX_SPEC_BYTES / 1024} KiB with its files.`;

const LOOP = 'is a link that leads back to itself. Remove the link.';

const READ_ERRORS: Record<string, string> = {
  ENOENT: "does not exist. Correct the path, which starts from the spec's folder.",
  ENOTDIR: "does not exist. Correct the path, which starts from the spec's folder.",
  EACCES: 'cannot be read: permission denied.',
  ELOOP: LOOP,
};

/** Relative paths start from `base`. */
export function localReader(base: string): ReadLocal {
  return (from): Local => {
    const path = isAbsolute(from) ? from : join(base, from);
    try {
      const stats = statSync(path);
      return stats.isDirectory() ? { folder: readFolder(path) } : { file: readOne(path, stats) };
    } catch (error) {
      const { code = '', message, path: where } = error as NodeJS.ErrnoException;
      return { fault: READ_ERRORS[code] ? `${where} ${READ_ERRORS[code]}` : message };
    }
  };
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

/** Follows links, as a container has nothing for them to point at. */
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
      if (LEFT_OUT.includes(name)) continue;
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
