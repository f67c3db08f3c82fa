// What the embedded store needs of its disk, and the words for a disk that fails it.
import { randomBytes } from 'node:crypto';
import { statfsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** The free space below which the disk counts as full. It is enough for any usual commit. */
export const MIN_FREE_BYTES = 256 * 1024;

const FULL = /No space left on device|quota exceeded|ENOSPC|EDQUOT|system error -122/i;

/**
 * Throws if the disk is too full for a write. Refusing a write here costs nothing, while one that
 * fails in LevelDB takes a reopening to mend.
 */
export function requireFreeSpace(path: string): void {
  const { bsize, blocks, bfree, bavail } = statfsSync(path);
  const free = bsize * (process.getuid?.() === 0 ? bfree : bavail);
  // A file system that does not know its size says that it has no blocks.
  if (blocks > 0 && free < MIN_FREE_BYTES) throw new Error('ENOSPC');
}

/** Throws unless so many bytes can really be stored, which quotas keep `statfs` from telling. */
export async function proveRoom(path: string, bytes: number): Promise<void> {
  const probe = join(path, 'room');
  try {
    // They are random, since some file systems compress.
    await writeFile(probe, randomBytes(bytes), { flush: true });
  } finally {
    await rm(probe, { force: true });
  }
}

/**
 * Returns the words that complete "The store failed: …". LevelDB's messages name files, and never
 * quote an item.
 */
export function describeFault(path: string, error: unknown): string {
  const { message } = ((error as Error).cause ?? error) as Error;
  if (!FULL.test(message)) return `its files in ${path} cannot be used (${message})`;
  return `the disk that holds ${path} is full${/quota|EDQUOT|-122/i.test(message) ? ' (over quota)' : ''}`;
}
