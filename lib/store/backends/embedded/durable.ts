// Writes that survive a power cut. A file's name is part of its folder, so a new or renamed file is
// safe only once that folder has been synced too.
import { closeSync, fsyncSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** Makes the names in a folder durable. */
export function syncFolder(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Syncs the folders above a path. Any of them may be new, made by this process or by one that was
 * killed before it synced.
 */
export function syncFoldersAbove(path: string): void {
  for (let above = dirname(path); above !== path; [path, above] = [above, dirname(above)]) {
    try {
      syncFolder(above);
    } catch (error) {
      // Herdwick made nothing in a folder that it may not read, or that is on a read-only mount.
      const { code = '' } = error as NodeJS.ErrnoException;
      if (!['EACCES', 'EPERM', 'EINVAL', 'EROFS'].includes(code)) throw error;
    }
  }
}

/** Renames a file or folder, and syncs the folder that it is then in. */
export function renameDurably(from: string, to: string): void {
  renameSync(from, to);
  syncFolder(dirname(to));
}

/**
 * Writes a file durably, in place of any that is there. The file is private to the user, and is
 * never seen half-written.
 */
export function replaceFile(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: 0o600, flush: true });
  renameDurably(`${path}.new`, path);
}
