// Reads spec files from this machine or from stdin.
import { createReadStream } from 'node:fs';
import { dirname } from 'node:path';
import { MAX_FILE_BYTES } from '../spec/schema/limits.ts';
import type { Spec } from '../spec/spec.ts';
import { CliError, EXIT } from './exit.ts';
import { tell } from './output.ts';

const READ_ERRORS: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8. Save it as UTF-8 text',
};

/**
 * Reads a spec or a Yarnfile, from stdin if `path` is `-`, and prints the reader's notes. The spec
 * that it gives holds the local files that it named.
 */
export async function loadSpecFile(path: string): Promise<Spec> {
  const { text, fileName } = await readFile(path);
  const { readSpecFile } = await import('../spec/read/file.ts');
  const { localReader } = await import('./local-files.ts');
  const { spec, notes } = readSpecFile(text, fileName, localReader(dirname(path)));
  for (const note of notes) tell(note);
  return spec;
}

/**
 * Reads UTF-8 text up to a spec's size. It counts as it reads, as a pipe has no size to ask for.
 */
export async function readFile(path: string): Promise<{ text: string; fileName: string }> {
  const fileName = path === '-' ? 'stdin' : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > MAX_FILE_BYTES) {
        throw new Error(`it is over ${MAX_FILE_BYTES / 1024} KiB, too large for a spec`);
      }
      chunks.push(chunk);
    }
    return {
      text: new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)),
      fileName,
    };
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw new CliError(`Cannot read ${fileName}: ${READ_ERRORS[code] ?? message}.`, EXIT.usage);
  }
}
